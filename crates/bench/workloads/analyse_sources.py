"""Keeps the interpreter and its C modules busy with the sources of the standard library."""

import ast
import difflib
import itertools
import json
import pickle
import re
import time
import zlib
from pathlib import Path

CPU_SECONDS: float = 11


def analyse(source: str) -> None:
    tree = ast.parse(source)
    compile(tree, "<source>", "exec")
    names: list[str] = json.loads(json.dumps(re.findall(r"[A-Za-z_]\w*", ast.dump(tree))))
    zlib.compress(pickle.dumps(sorted(names)))
    difflib.get_close_matches("argument", names[:200])


def main() -> None:
    for path in itertools.cycle(sorted(Path(ast.__file__).parent.glob("*.py"))):
        if time.process_time() > CPU_SECONDS:
            break
        analyse(path.read_text(encoding="utf-8"))


if __name__ == "__main__":
    main()
