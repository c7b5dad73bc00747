import re
from pathlib import Path

from plimsoll.cli.parsing import COMMANDS, build_parser
from plimsoll.cli.reference import options_page


def test_the_reference_page_is_current():
    page = Path(__file__).resolve().parents[2] / "docs" / "options.md"
    assert page.read_text() == options_page(), "run: python -m plimsoll.cli.reference > docs/options.md"


def test_the_reference_page_has_every_command_and_flag():
    page = options_page()
    listed = set(re.findall(r"--[a-z0-9-]+", page))
    listed |= {f"--no-{flag[2:]}" for flag in listed} | {"-h"}
    for command in ("serve", *COMMANDS):
        assert set(build_parser(command)._option_string_actions) <= listed
    assert re.findall(r"^### (.+)", page, re.MULTILINE) == list(COMMANDS)


def test_a_command_s_own_flag_is_listed_though_a_section_has_one_of_its_name():
    section = options_page().split("### summarize\n")[1].split("\n#")[0]
    assert "`--instruction TEXT`" in section


def test_the_help_tells_an_automatic_switch_from_one_that_is_off():
    flags = build_parser("serve")._option_string_actions
    assert flags["--mmap"].help.endswith("Automatic by default.")
    assert flags["--mlock"].help.endswith("Off by default.")
    assert flags["--drafting"].help.endswith("On by default.")
