"""Rounds in which something on a board is killed at a seeded moment, and the board must come through."""

import contextlib
import json
import random
import time

from support.boards import Running, check_results, write_dependency
from support.machines import package_file, remove_tree, write_recipe

FILE_COUNT = 300
VICTIMS = ("agent", "supervisor", "worker", "any", "all")
# How often a kill is aimed at each stage. "connect" is all before the job starts, and "seal" all after its last stage.
STAGES = dict(connect=6, host=3, base=1, patch=2, describe=1, root=12, sources=1, build=6, inspect=1, seal=4)
# The package shows whether the layer that it was built in was whole, and made in one go.
RECIPE = """package() {
  [[ ! -e /var/lib/pacman/db.lck ]]
  { cat /usr/share/dependency/* | wc -l; cat /installs; } >"$pkgdir/seen"
}"""


class KillLoop:
    def __init__(self, driver, board):
        self.driver, self.board = driver, board
        self.arguments = board.serve(driver)
        self.recipe = driver.folder / "recipe"
        self.layers = board.cache / "pkgferry/layers"
        self.seconds = {"connect": 0.4, "base": 3, "seal": 0.05}
        self._write_inputs("calibration", "describe")
        self.base = self._check_build(self._start().finish(), "calibration").record["layers"][-1]

    def _write_inputs(self, mark, stage):
        """A new dependency makes a new layer, and a new recipe has to be described."""
        files = {f"usr/share/dependency/{number}": "line\n" for number in range(FILE_COUNT)}
        files[".INSTALL"] = f"post_install() {{ echo {mark} >>/installs; sleep 0.05; }}"
        self.dependency = write_dependency(self.driver.folder / "dependency-1-1-any.pkg.tar.gz", files)
        if stage == "describe":
            write_recipe(self.recipe, f"# {mark}\n{RECIPE}")

    def _start(self):
        return Running(self.driver, "build", *self.arguments, "-I", self.dependency, "-l", "same", self.recipe)

    def _check_build(self, result, mark):
        check_results(result.expect())
        assert package_file(result.packages[0], "seen").decode() == f"{FILE_COUNT}\n{mark}\n"
        # Kills are aimed by these times. Those of cached stages say nothing of the stage's real work.
        for stage in result.record["stages"]:
            if stage["name"] not in ("base", "describe") or stage["name"] not in self.seconds:
                self.seconds[stage["name"]] = stage["seconds"]
        return result

    def _stage(self):
        """The stage that the job is in."""
        for folder in self.board.state.glob("pkgferry/jobs/*"):
            with contextlib.suppress(FileNotFoundError):
                record = json.loads((folder / "record.json").read_text())
                if record["status"] not in ("queued", "running"):
                    return "done", record
                return ("seal" if "outcome" in record else record.get("stage", "connect")), record
        return "connect", {}

    def _await(self, stage, delay, running):
        """Until that long into the stage, or its end. Returns the stage that the job is then in."""
        deadline = None
        while running.process.poll() is None:
            now, record = self._stage()
            if now == stage:
                deadline = deadline or time.monotonic() + delay
            is_past = now != stage and (deadline or stage in [done["name"] for done in record.get("stages", [])])
            if now == "done" or is_past or (deadline and time.monotonic() >= deadline):
                return now
            time.sleep(0.01)
        return "done"

    def _kill(self, victim, chance):
        """Returns whether there was such a process."""
        has_begun = "stage" in self._stage()[1]
        job = self.board.job_processes()
        others = job[2:]
        chosen = {
            "agent": self.board.agents(),
            "supervisor": job[:1],
            # Before the first stage, the supervisor's child is one that maps its ids.
            "worker": job[1:2] if has_begun else [],
            "any": chance.sample(others, min(len(others), 1)),
        }
        if victim == "all":
            self.board.stop()
            self.board.start()
            return True
        self.board.kill(chosen[victim])
        return bool(chosen[victim])

    def play(self, seed, victim=None, stage=None):
        """Returns what was killed, in which stage, whether that left half a layer, and the job's status."""
        chance = random.Random(seed)
        victim = victim or chance.choice(VICTIMS)
        stage = stage or chance.choices(list(STAGES), STAGES.values())[0]
        mark = f"round-{seed}"
        self._write_inputs(mark, stage)
        remove_tree(self.board.state / "pkgferry/jobs")
        for layer in self.layers.iterdir():
            if stage == "base" or layer.name != self.base:
                remove_tree(layer)

        running = self._start()
        landed = self._await(stage, chance.random() * self.seconds[stage], running)
        while True:
            in_layer = any(self.layers.glob("*.tmp"))
            if (hit := self._kill(victim, chance)) or running.process.poll() is not None:
                break
            time.sleep(0.01)
            landed = self._stage()[0]
        result = running.finish()
        status = self._judge(result, victim if hit else None, mark)
        self.board.check_is_idle()
        if status != "ok":
            self._check_build(self._start().finish(), mark)
            assert not any(self.layers.glob("*.tmp"))
        return victim if hit else "nothing", landed, in_layer, status

    def _judge(self, result, victim, mark):
        if "jobs" not in json.loads(result.stdout):
            # A host that dies before its first greeting was never reached.
            assert victim in ("agent", "all") and "Started job" not in result.stderr, result.stderr
            assert result.status == 3, result.stderr
            return "unreached"
        status = check_results(result).record["status"]
        allowed = {None: ["ok"], "agent": ["ok"], "any": ["ok", "failed", "lost"]}.get(victim, ["ok", "lost"])
        assert status in allowed, result.stderr
        log = self.board.job_folder(result.record["job"]) / "log"
        # A job that is killed as it starts has not opened its log.
        assert result.log == (log.read_text(errors="replace") if "started" in result.record or log.exists() else "")
        if status == "lost":
            result.expect(3)
        if status == "ok":
            self._check_build(result, mark)
        return status
