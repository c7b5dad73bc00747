"""What the user is told of an exception in the model's process."""

import traceback

from plimsoll.loaders.out_of_memory import is_out_of_memory
from plimsoll.processes.service import as_plain_error


def failure_message(error: Exception) -> str:
    if not is_out_of_memory(error):
        return str(as_plain_error(error))
    traceback.print_exception(error)
    return (
        "The model ran out of memory. Close other programs, or load it with a smaller --n-ctx or --n-batch, "
        "or in fewer bits."
    )
