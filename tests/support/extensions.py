from textwrap import dedent


def write_extension(data_folder, name, source, **other_files):
    """`other_files` are Python modules, by name."""
    folder = data_folder / "extensions" / name
    folder.mkdir(parents=True, exist_ok=True)
    (folder / "extension.py").write_text("from plimsoll.extension import *\n" + dedent(source))
    for module, text in other_files.items():
        (folder / f"{module}.py").write_text(dedent(text))
    return folder
