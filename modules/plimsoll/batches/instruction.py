"""One instruction for every row of a batch."""

from dataclasses import replace

from plimsoll.batches.rows import Row


def instructed(row: Row, instruction: str, can_chat: bool) -> Row:
    """A chat model follows only what it is told in a message. One such as T5 takes a prefix."""
    if not (instruction := instruction.strip()):
        return row
    if not (row.messages or can_chat):
        return replace(row, prompt=f"{instruction} {row.prompt}")
    messages = list(row.messages or [{"role": "user", "content": row.prompt}])
    asked = [place for place, message in enumerate(messages) if message["role"] == "user"]
    if asked:
        last = messages[asked[-1]]
        messages[asked[-1]] = {**last, "content": f"{instruction}\n\n{last['content']}"}
    else:
        messages.append({"role": "user", "content": instruction})
    return replace(row, prompt="", messages=tuple(messages))
