import subprocess
from pathlib import Path
from shutil import which

import pytest

SCRIPT = Path(__file__).parents[1] / "scripts/install_torch.sh"


@pytest.mark.parametrize(
    ("system", "has_gpu", "config", "cpu_build"),
    [
        ("Linux", False, "", True),
        ("Linux", True, "", False),
        ("Linux", False, "global.index-url='mirror'", False),
        ("Darwin", False, "", False),
    ],
)
def test_torch_comes_without_cuda_unless_it_is_of_use(tmp_path, system, has_gpu, config, cpu_build):
    programs = {
        "uname": f"echo {system}",
        "pip": f'[ $1 = config ] && echo "{config}" || echo "$@"',
    }
    for name, body in (programs | ({"nvidia-smi": ""} if has_gpu else {})).items():
        (tmp_path / name).write_text(f"#!/bin/sh\n{body}\n")
        (tmp_path / name).chmod(0o755)
    for name in ("grep", "dirname"):
        (tmp_path / name).symlink_to(which(name))
    output = subprocess.check_output([SCRIPT, "pip"], env={"PATH": str(tmp_path)}, text=True)
    size, install = output.splitlines()
    assert "GB" in size and "torch==" in install
    assert ("whl/cpu" in install) == cpu_build
