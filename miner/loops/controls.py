"""The one owner of a run's mode and hardness, and of who set them."""

from miner.mining.pair_miner import PairMiner
from miner.runs.run import Run
from miner.runs.status import Status, read_status, update_status


class Controls:
    """The run stores each value. The loop asks for one by setting it on its miner, and the user by a command.

    Whoever asked last holds. A command outlasts a resume, since the resumed loop does not know of it.
    """

    def __init__(self, run: Run, pair_miner: PairMiner) -> None:
        self._run, self._miner = run, pair_miner
        status = read_status(run)
        self._applied = {name: getattr(status, name) for name in ("mode", "hardness")}
        self.overrides: list[str] = []  # a sentence for each of the miner's values that a command replaces
        for name, stored in self._applied.items():
            if getattr(status, f"{name}_set_by") == "command" and (own := getattr(pair_miner, name)) != stored:
                setattr(pair_miner, name, stored)
                self.overrides.append(f"The {name} is {stored}, not {own}, as that was set while the run trained.")
        self.apply(status)

    def apply(self, status: Status) -> None:
        """Call before each solve. Stores what the loop has asked for, and gives the miner the values in force."""
        for name, applied in self._applied.items():
            value = getattr(status, name)
            if value == applied and (own := getattr(self._miner, name)) != applied:
                value = own
                update_status(self._run, **{name: own, f"{name}_set_by": "loop"})
            setattr(self._miner, name, value)
            self._applied[name] = value
