"""Any command as an agent. It has no events, so its verdict stays unknown."""

from collections import deque

from radar_fleet.agents.contract import Adapter, Conclusion, Invocation, Run
from radar_fleet.agents.exit_words import exit_sentence, storable
from radar_fleet.protocol import Step

_MESSAGE_LINES = 20


class Command(Adapter):
    def __init__(self, run: Run) -> None:
        super().__init__(run)
        self._tail: deque[str] = deque(maxlen=_MESSAGE_LINES)

    def invocation(self) -> Invocation:
        argv = ["bash", "-c", self.run.agent["command"] or ""]
        return Invocation(argv, self.run.env, self.run.brief.encode())

    def read(self, line: bytes) -> list[Step]:
        text = storable(line.decode(errors="replace").rstrip(), self.run.redact)
        if not text:
            return []
        self.progress += 1
        self._tail.append(text)
        self.message = "\n".join(self._tail)
        return [Step(kind="text", text=text)]

    def conclude(self, exit_code: int, stderr: str) -> Conclusion:
        if exit_code == 0:
            return Conclusion("finished")
        return Conclusion("crashed", exit_sentence("The command", exit_code, stderr))
