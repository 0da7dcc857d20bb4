"""Sees a command's attempts to reach a network, its libraries' native code included."""

import subprocess

# Libraries keep quiet where they see these, and users have none of them.
HIDDEN = ("CI", "ORT_DISABLE_TELEMETRY", "HF_HUB_DISABLE_TELEMETRY", "XDG_CACHE_HOME")


def connections_of(commands, program, *arguments):
    """Each attempt is recorded and made to fail, so that none gets out."""
    trace, home = commands.folder / "trace", commands.folder / "home"
    home.mkdir(exist_ok=True)
    kept = {k: v for k, v in commands.environment.items() if k not in HIDDEN and "YOLO" not in k}
    watch = "strace -f -qq --seccomp-bpf -e trace=connect -e inject=connect:error=ENETUNREACH -o"
    command = [*watch.split(), trace, commands.bin_folder / program, *map(str, arguments)]
    environment = kept | {"HOME": str(home)}
    ended = subprocess.run(command, cwd=commands.folder, env=environment, capture_output=True)
    assert ended.returncode == 0, ended.stderr
    return [line for line in trace.read_text().splitlines() if "AF_INET" in line]
