"""Fuzzes decoders with atheris: `PYTHONPATH=tests python -m fuzz SECONDS [TARGET...]`.

It exits 1 at a crash, and prints the bytes to give `Dice` in a test.
"""

import logging
import subprocess
import sys

import atheris

with atheris.instrument_imports(include=["greenroom_core", "greenroom_learner", "greenroom_simulator"]):
    from fuzz import targets
    from fuzz.damage import Dice


def fuzz(name, seconds):
    def one(data):
        try:
            targets.ALL[name](Dice(data))
        except Exception:
            print(f"{name} fails with Dice(bytes.fromhex({data.hex()!r}))", file=sys.stderr)
            raise

    logging.disable()
    options = [f"-max_total_time={seconds}", "-max_len=96", "-len_control=0", "-timeout=20", "-verbosity=0"]
    atheris.Setup([name, *options, "-print_final_stats=1", "-exact_artifact_path=/dev/null"], one)
    atheris.Fuzz()


if __name__ == "__main__":
    seconds, *names = sys.argv[1:]
    if len(names) == 1:
        fuzz(names[0], seconds)
    for name in names or targets.ALL:  # libFuzzer ends its process.
        print(f"Fuzzing: {name}", flush=True)
        if subprocess.run([sys.executable, "-m", "fuzz", seconds, name]).returncode:
            sys.exit(1)
