"""Scripts name their files as `extensions/NAME/…`, from a working directory that is not theirs here.

Changing directory would change the meaning of every other relative path in the app, and replacing `open`
would miss the libraries that a path is handed to. So such strings are made absolute as a file is compiled.
"""

import ast
import re
from pathlib import Path

_PARENT = r"(?:\./)?(?:user_data/)?extensions"


class AnchorPaths(ast.NodeTransformer):
    def __init__(self, folder: Path) -> None:
        self._parent = str(folder.parent)
        self._own = re.compile(f"{_PARENT}(?=/{re.escape(folder.name)}(/|$))")

    def visit_Constant(self, node: ast.Constant) -> ast.AST:
        self._anchor(node, self._own)
        return node

    def visit_JoinedStr(self, node: ast.JoinedStr) -> ast.AST:
        for place, part in enumerate(node.values):
            if place == 0:
                self._anchor(part, f"{_PARENT}(?=/$)")  # f"extensions/{name}/…"
            if place == 0 or not isinstance(part, ast.Constant):
                self.visit(part)
        return node

    def visit_BinOp(self, node: ast.BinOp) -> ast.AST:
        if isinstance(node.op, ast.Add):
            self._anchor(node.left, f"{_PARENT}(?=/$)")  # "extensions/" + name
        return self.generic_visit(node)

    def visit_Call(self, node: ast.Call) -> ast.AST:
        called = ast.unparse(node.func)
        if node.args and (called.rpartition(".")[2] in ("Path", "PurePath") or called.endswith("path.join")):
            self._anchor(node.args[0], f"{_PARENT}(?=/?$)")  # Path("extensions") / name
        return self.generic_visit(node)

    def _anchor(self, node: ast.AST, start: str | re.Pattern[str]) -> None:
        if not (isinstance(node, ast.Constant) and isinstance(node.value, str)):
            return
        if found := re.match(start, node.value):
            node.value = self._parent + node.value[found.end() :]
