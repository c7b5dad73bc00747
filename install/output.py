"""Reads what pip and the compilers print: how far they are, and why they failed."""

import re

_FAILURES = (
    (r"No space left on device|Disk quota exceeded", "the disk is full. Free a few gigabytes."),
    (
        r"Killed signal terminated|[Cc]annot allocate memory|ended by a signal \(Killed",
        "memory ran out. Close other programs.",
    ),
    (
        r"DO NOT MATCH THE HASHES",
        "the download is not the file that was pinned. Check your proxy or package mirror.",
    ),
    (r"CERTIFICATE_VERIFY_FAILED", "the server's certificate is not trusted. Behind a proxy, set PIP_CERT."),
    (r"Xcode.* license", "Xcode's licence has not been accepted. Run: sudo xcodebuild -license."),
    (
        r"(NewConnection|NameResolution|Proxy|Timeout)Error|[Cc]onnection (broken|error|failed)",
        "the download server could not be reached. Check the network connection.",
    ),
    (  # pip takes their source only where no wheel suits
        r"(llguidance|pypdfium2)-[\d.]+\.tar\.gz|Failed to build .*(llguidance|pypdfium2)",
        "they come ready-made only from macOS 13 and glibc 2.31, and could not be compiled here. "
        "Update the system; or, on Linux, install Rust (rustup.rs) and a C compiler.",
    ),
)
_LONGEST_QUOTE = 200


class ProgressReader:
    def __init__(self) -> None:
        self._package = ""

    def read(self, line: str) -> str | None:
        """A few words on the progress, if this line tells of any."""
        if steps := re.match(r"\s*\[(\d+)/(\d+)\] ", line):
            return f"{100 * int(steps[1]) // int(steps[2])}%"
        if collecting := re.match(r"Collecting ([\w.-]+)", line):
            return f"fetching {collecting[1]}"
        if download := re.match(r"\s*Downloading (?:\S*/)?(\w+)", line):
            self._package = download[1]
        elif (done := re.match(r"Progress (\d+) of (\d+)", line)) and int(done[2]) >= 10**6:
            percent = 100 * int(done[1]) // int(done[2])
            return f"fetching {self._package}, {percent}% of {int(done[2]) // 10**6:,} MB"
        elif line.startswith("Installing collected packages"):
            return "unpacking"
        return None


def explain_failure(output: str) -> str:
    """The cause, and the way out where the cause is a common one. Otherwise the most telling line."""
    for pattern, explanation in _FAILURES:
        if re.search(pattern, output):
            return explanation
    lines = [line.strip() for line in output.splitlines() if line.strip()]
    # A compiler's first error is the cause; pip's and Python's come last.
    telling = (
        [line for line in lines if re.search(r"\S: (fatal )?error:|CMake Error", line)][:1]
        or [line for line in lines if re.match(r"ERROR|error:|[\w.]+Error\b", line)][-1:]
        or lines[-1:]
        or ["it gave no reason"]
    )
    return re.sub(r"^(ERROR|error): ", "", telling[0])[:_LONGEST_QUOTE].rstrip(".:") + "."
