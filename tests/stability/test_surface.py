from tests.stability.surface import LISTING, surface


def _words(lines):
    return {name: rest.split() for name, _, rest in (line.partition(": ") for line in lines)}


def test_nothing_public_has_gone_and_all_that_is_new_is_listed():
    listed, present = _words(LISTING.read_text().splitlines()), _words(surface())
    gone = [name for name, words in listed.items() if name not in present or set(words) - set(present[name])]
    assert not gone, "Programs rely on these. Keep them working."
    assert present == listed, "Run `python -m tests.stability.surface > docs/surface.txt`."
