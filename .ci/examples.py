"""Run the shell and Python examples of the README and docs, each page in a workspace of its own.

A block that needs outside data follows a `<!-- needs ... -->` comment, and runs only with `--all`.
A block that follows `<!-- not run ... -->` never does.
"""

import os
import re
import subprocess
import sys
import tempfile
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
BLOCK = re.compile(r"(?:<!-- (needs|not run)[^>]*-->\n)?```(sh|python)\n(.*?)```", re.DOTALL)


def run_page(page: Path, everything: bool) -> int:
    skipped = ("not run",) if everything else ("not run", "needs")
    blocks = [
        (kind, code) for mark, kind, code in BLOCK.findall(page.read_text()) if mark not in skipped
    ]
    with tempfile.TemporaryDirectory() as home:
        Path(home, "run.sh").symlink_to(ROOT / "run.sh")
        env = os.environ | {"OUTFOLD_HOME": home, "PYTHONPATH": str(ROOT)}
        for kind, code in blocks:
            code = re.sub(r"(?m)^\./run\.sh test\b.*", "", code)  # CI runs the tests itself.
            command = ["bash", "-ec", code] if kind == "sh" else [sys.executable, "-c", code]
            done = subprocess.run(command, cwd=home, env=env, capture_output=True, text=True)
            if done.returncode:
                sys.exit(f"{page}:\n{code}\n{done.stdout}{done.stderr}")
    return len(blocks)


if __name__ == "__main__":
    pages = [Path(name) for name in sys.argv[1:] if name != "--all"]
    for page in pages or [*ROOT.glob("*.md"), *sorted(ROOT.glob("docs/*.md"))]:
        print(f"{page.name}: {run_page(page, '--all' in sys.argv)} examples ran", flush=True)
