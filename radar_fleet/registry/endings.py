"""What the end of an attempt means for its task."""

from radar_fleet import wording
from radar_fleet.model import Attempt, Resource, State, Task, holds, salvage_ref
from radar_fleet.model.transitions import Transition
from radar_fleet.protocol import Ending, Event
from radar_fleet.registry import decisions, edits, keeper_events, pauses, tasks, work
from radar_fleet.registry.database import Transaction


async def settle(
    tx: Transaction, attempt: Attempt, event: Event, ending: Ending, candidate: str | None
) -> Task:
    """Record an ending whose snapshot the laptop holds. `candidate` is the work to go on with."""
    await _close(tx, attempt, event, ending)
    task = await tasks.get(tx, attempt.task)
    if ending["quarantine"]:
        text = f"a tree that could not be saved whole is kept at {attempt.host}:"
        tx.log("quarantined", text + ending["quarantine"], task.id, attempt.id)
    if attempt.state == "fenced":
        keeper_events.refuse_stale(tx, attempt, "result")
        if ending["commit"]:
            kept = f"its work is kept as {salvage_ref(attempt.id)}"
            tx.log("salvaged", kept, task.id, attempt.id)
        whole = None if ending["quarantine"] else candidate
        return await decisions.keep_interrupted_work(tx, task, attempt, whole)
    if ending["message"] and ending["outcome"] != "question":
        await work.add_claim(tx, task.id, attempt.id, ending["message"])
    task = await _move_on(tx, task, attempt, ending, candidate)
    if attempt.stop == "stop" and task.state in (State.OPEN, State.CLAIMED):
        return await work.park(tx, task, holds.Stopped(had_started=True))
    return task


async def strand(tx: Transaction, attempt: Attempt, event: Event, ending: Ending, why: str) -> None:
    """Record an ending whose snapshot git refuses. The host keeps its tree."""
    await _close(tx, attempt, event, ending | {"commit": None})
    await tx.execute(
        "UPDATE attempts SET uncollected = 1, unacknowledged = 0 WHERE id = ?", attempt.id
    )
    hold = holds.WorkRefused(attempt.id, attempt.host, why)
    if attempt.state == "fenced":
        tx.log("error", wording.finding(hold), attempt.task, attempt.id)
    else:
        await work.block(tx, await tasks.get(tx, attempt.task), hold)


async def _close(tx: Transaction, attempt: Attempt, event: Event, ending: Ending) -> None:
    usage = ending["usage"]
    await tx.execute(
        "UPDATE attempts SET state = 'ended', verdict = 'dead', source = 'its keeper',"
        " unacknowledged = 1, lapsed = 0, cursor = ?, ended_at = ?, outcome = ?, fault = ?,"
        " detail = ?, commit_id = ?, session = ?, input_tokens = ifnull(?, input_tokens),"
        " output_tokens = ifnull(?, output_tokens), cost_usd = ifnull(?, cost_usd) WHERE id = ?",
        *(event["seq"], keeper_events.moment(tx, attempt, event)),
        "fenced" if attempt.state == "fenced" else ending["outcome"],
        *(ending["fault"], ending["detail"], ending["commit"], ending["session"]),
        *(usage["input_tokens"], usage["output_tokens"], usage["cost_usd"], attempt.id),
    )


async def _move_on(
    tx: Transaction, task: Task, attempt: Attempt, ending: Ending, candidate: str | None
) -> Task:
    outcome, detail = ending["outcome"], ending["detail"]
    made = work.made(attempt.id, attempt.base, candidate, checkpoint=outcome != "finished")
    ran_its_course = outcome in ("finished", "crashed", "deadline")

    if ending["quarantine"]:
        # Part of a tree never becomes the task's work, so no later edit or retry can land it.
        failure = (
            f"The work of {attempt.id} could not be saved whole, so none of it is used. {detail}\n"
            f"Its tree is kept at {attempt.host}:{ending['quarantine']}."
            " The changes have to be made again."
        )
        if ran_its_course:
            charge = candidate not in (None, attempt.start)
            judged = task._replace(attempt=attempt.id)
            return await work.send_back(tx, judged, "incomplete", failure, charge=charge)
        task, candidate = await tasks.update(tx, task, failure=failure), None
    elif ran_its_course:
        if candidate and (outcome == "finished" or not await edits.was_redirected(tx, task)):
            said = "says it is done" if outcome == "finished" else f"left work behind: {detail}"
            tx.log("claimed", f"{attempt.agent} {said}", task.id, attempt.id)
            return await tasks.move(tx, task, Transition.CLAIM, **made)
        task = await tasks.update(tx, task, **made)
        if outcome != "finished":
            return await work.send_back(tx, task, None, detail or outcome, charge=True)
        failure = "The attempt changed nothing."
        if ending["message"]:
            failure += f"\n\nIts last message:\n{ending['message']}"
        return await work.send_back(tx, task, "empty", failure, charge=True)

    # The rest cost nothing. An attempt that saved no tree leaves the earlier work in place.
    task = await tasks.move(tx, task, Transition.INTERRUPT, **(made if candidate else {}))
    if outcome == "question":
        return await work.block(tx, task, holds.Question(attempt.agent, ending["message"]))
    if outcome == "stopped":
        tx.log("interrupted", "stopped; any work is saved", task.id, attempt.id)
        return task
    tx.log("fault", f"no attempt is charged: {detail}", task.id, attempt.id, fault=ending["fault"])
    # Where no agent got to work, the pause of what failed is what keeps the task from looping.
    if not attempt.started_at or ending["fault"] == "sandbox":
        return task
    # A provider's outage counts once, however long it lasts. If the agent has worked for another
    # task meanwhile, the trouble may be this task's own, and it counts again.
    provider = Resource(attempt.agent, attempt.host)
    if ending["fault"] == "outage" and await pauses.times_paused(tx, provider):
        return task
    return await work.count_free_retry(tx, task, detail)
