"""run.sh's choice of Python, among stand-ins that only claim their versions."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

pytestmark = pytest.mark.skipif(os.name == "nt", reason="run.sh is not for Windows")
PYTHON = """#!/bin/sh
[ "$1" = -c ] && exec "{real}" -c "import sys; sys.version_info = (3, {minor}); $2"
echo "chose 3.{minor}" >&2; exit 1
"""


@pytest.mark.parametrize(
    ("machine", "minors", "said"),
    [
        ("Linux x86_64", [15, 14, 12], "chose 3.14"),
        ("Darwin x86_64", [14, 12], "chose 3.12"),
        ("Linux x86_64", [12, 13], "chose 3.13"),
        ("Linux x86_64", [15, 11], "needs Python 3.12 to 3.14. Install one"),
    ],
)
def test_it_takes_a_python_that_the_pins_have_wheels_for(tmp_path, machine, minors, said):
    programs = {f"python3.{n}": PYTHON.format(real=sys.executable, minor=n) for n in minors}
    programs |= {"python3": programs[f"python3.{minors[0]}"], "uname": f"#!/bin/sh\necho {machine}"}
    for name, script in programs.items():
        (tmp_path / name).write_text(script)
        (tmp_path / name).chmod(0o755)
    for name in ("bash", "dirname", "readlink"):
        (tmp_path / name).symlink_to(shutil.which(name))
    script = shutil.copy(Path(__file__).parents[2] / "run.sh", tmp_path)
    done = subprocess.run([script], env={"PATH": str(tmp_path)}, capture_output=True, text=True)
    assert said in done.stderr
