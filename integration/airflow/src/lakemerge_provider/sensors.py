"""A sensor that waits for people to decide on held schema changes."""

import re
from collections.abc import Mapping, Sequence
from typing import Any

from lakemerge_provider._compat import BaseSensorOperator, Context, XComArg
from lakemerge_provider._flags import is_list
from lakemerge_provider.hooks import KILL_GRACE, LakemergeHook

__all__ = ["LakemergeReviewSensor"]


class LakemergeReviewSensor(BaseSensorOperator):
    """Succeeds once reviews are approved or declined. The next load acts on the decisions.

    A storage fault counts as "not yet", since a wait of days will meet some.
    See LakemergeHook for conn_id, env, binary and kill_grace.

    :param table: the table's path or URI
    :param review_ids: the reviews to wait for, such as a load's XCom "reviews"; by default all of the table's
    """

    template_fields: Sequence[str] = ("table", "review_ids", "conn_id", "env")
    ui_color = "#f3e6cf"

    def __init__(
        self,
        *,
        table: str,
        review_ids: str | Sequence[str] | XComArg | None = None,
        conn_id: str | Sequence[str] | None = None,
        env: Mapping[str, str] | None = None,
        binary: str | None = None,
        kill_grace: float = KILL_GRACE,
        **kwargs: Any,
    ) -> None:
        super().__init__(**kwargs)
        self.table, self.review_ids = table, review_ids
        self.conn_id, self.env, self.binary, self.kill_grace = conn_id, env, binary, kill_grace
        self._hook: LakemergeHook | None = None

    def poke(self, context: Context) -> bool:
        self._hook = hook = LakemergeHook(self.conn_id, env=self.env, binary=self.binary, kill_grace=self.kill_grace)
        result = hook.run("review", [self.table])
        if result.retryable and not hook.stopped:
            self.log.warning("The reviews could not be read, and will be asked for again: %s", result)
            return False
        waiting = result.check()["held"]
        if self.review_ids is not None:
            awaited = _ids(self.review_ids)
            waiting = [review for review in waiting if review["id"] in awaited]
        for review in waiting:
            changes = ", ".join(f"{change['kind']} {change['column']}" for change in review["changes"])
            self.log.info("Waiting for: lakemerge approve|decline %s %s (%s)", self.table, review["id"], changes)
        return not waiting

    def on_kill(self) -> None:
        if self._hook:
            self._hook.stop()


def _ids(given: object) -> set[str]:
    """Takes a list, a mapped task's list of lists, or the text that a template makes of either."""
    if is_list(given):
        return {review_id for item in given for review_id in _ids(item)}
    return set(re.findall(r"[\w-]+", str(given)))
