"""Options for running a file of prompts."""

from typing import Annotated

from pydantic import AfterValidator, Field

from plimsoll.options.declare import About, Options


class BatchOptions(Options):
    batch_rows: Annotated[
        int,
        Field(ge=1, le=256),
        About("Rows at once", "The most rows that run together.", aliases=("rows",), slider=(1, 64, 1)),
    ] = 16
    batch_tokens: Annotated[
        int | None,
        Field(ge=1),
        About(
            "Tokens at once",
            "The most prompt tokens, over all rows, that run together. Automatic is what the context holds.",
            spellings={0: None},
            slider=(64, 16384, 64),
        ),
    ] = None
    column: Annotated[
        str,
        Field(min_length=1),
        About("Prompt column", "The CSV column or JSON key that holds the prompt."),
    ] = "prompt"
    row_instruction: Annotated[
        str,
        AfterValidator(str.strip),
        About(
            "Instruction",
            "Goes before each row, such as “Translate into German:”. A chat model gets the two as a message.",
        ),
    ] = ""
