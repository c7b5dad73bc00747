import ast
import sys
from pathlib import Path

from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

from install.checkout import Checkout

CHECKOUT = Checkout(Path(__file__).parents[2])


def read_pins():
    lines = CHECKOUT.pins.read_text().splitlines()
    return [Requirement(line) for line in lines if not line.startswith("#")]


def test_every_pin_is_one_version_from_any_index():
    for pin in read_pins():
        assert [specifier.operator for specifier in pin.specifier] == ["=="], pin


def test_the_pins_satisfy_pyproject():
    pins = read_pins()
    source = CHECKOUT.llama_source_pin.read_text().split()[0]
    for line in [source, *(line for lines in CHECKOUT.requirements.values() for line in lines)]:
        wanted = Requirement(line)
        name = canonicalize_name(wanted.name)
        versions = [specifier.version for pin in pins if pin.name == name for specifier in pin.specifier]
        assert versions and all(map(wanted.specifier.contains, versions)), (
            f"{line}: run `python -m install.repin`"
        )


def test_set_up_imports_only_the_standard_library():
    imported = set()
    for file in (CHECKOUT.root / "install").glob("*.py"):
        for node in ast.walk(ast.parse(file.read_text())):
            if isinstance(node, ast.Import):
                imported.update(alias.name for alias in node.names)
            elif isinstance(node, ast.ImportFrom):
                imported.add(node.module)
    assert {name.partition(".")[0] for name in imported} - sys.stdlib_module_names == {"install"}
