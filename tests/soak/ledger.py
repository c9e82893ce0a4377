"""What the clients and the service saw, and whether retryd kept its promises."""

import array
import bisect
import collections
import time

from support.waiting import PATIENCE

from . import settings
from .messages import due_body, id_of

PROMISES = {
    "post": "no POST or gRPC write arrives twice",
    "client": "no response goes to the wrong client, and no request to the wrong upstream",
    "body": "no body is altered, cut without cause or joined from two versions",
    "deadline": "every client that stays gets an answer by its deadline",
    "budget": "the budget and max_attempts hold",
    "descriptors": "descriptors end where they began",
    "memory": "memory ends where it began",
    "exit": "retryd lives to the end, and exits with 0 and no sanitizer report",
    "chaos": "the run met every kind of trouble, and most requests still succeeded",
}
EXAMPLES = 3
MARGIN = 0.025  # past the deadline, on top of the lateness that was measured
DRAIN_GRACE = 0.25
PROCESSES = 2


class Ledger:
    def __init__(self, script, clients, lateness):
        self.breaches = collections.defaultdict(list)
        self.events = collections.Counter()
        self.statuses = collections.Counter()
        self.figures = {}
        self.wholes = collections.Counter()  # successes, by all of an order but its number
        self.may_be_cut, self.turned_away = set(), set()
        self.spell_began, self.versions = {}, {}
        self.arrivals = array.array("H", bytes(2 * script.total))
        self._script, self._clients, self._lateness = script, clients, lateness
        self._resumes = collections.defaultdict(collections.Counter)  # by id, then by range
        # Each upstream has its own budget.
        self._success_times = [array.array("d"), array.array("d")]
        self._repeat_times = [collections.defaultdict(list) for _ in range(2)]  # by spell
        self._slowest = self._largest_excuse = 0

    def breach(self, promise, detail):
        self.breaches[promise].append(detail)

    def arrived(self, order, request, at_http2):
        """A head counts, whether or not its body follows."""
        number = order.number
        total = count = self.arrivals[number] = self.arrivals[number] + 1
        if order.is_download:  # attempts count afresh after progress
            self._resumes[number][request.field("Range")] += 1
            count = self._resumes[number][request.field("Range")]
        if count > 1 and order.kind in ("POST", "gRPC write"):
            self.breach("post", f"{order} arrived {count} times")
        if count > settings.MAX_ATTEMPTS:
            self.breach("budget", f"{order} arrived {count} times")
        if total > 1 or (request.attempt != 1 and number not in self.turned_away):
            self._repeat_times[at_http2][self._script.spell_of(number)].append(time.monotonic())
        target = f"/{number}" if order.path == b"/timed" else f"/patient/{number}"
        if (at_http2, request.target) != (order.to_http2, target):
            self.breach("client", f"{order} came as {request.target} to HTTP/{1 + at_http2}")

    def received(self, order, request):
        if request.body != due_body(request) or request.trailers:
            self.breach("body", f"{order} is not what the client sent")

    def succeeded(self, at_http2):
        self._success_times[at_http2].append(time.monotonic())

    def answered(self, order, response, sent_at):
        self.statuses[response.status] += 1
        seconds = time.monotonic() - sent_at
        if seconds > self._slowest:
            self._slowest = seconds
        if seconds > settings.DEADLINE + MARGIN:
            excuse = self._lateness.excuse(sent_at, sent_at + settings.DEADLINE)
            self._largest_excuse = max(self._largest_excuse, excuse)
            if seconds > settings.DEADLINE + MARGIN + excuse:
                self.breach("deadline", f"{order} was answered after {seconds:.3f} s, of which "
                                        f"the machine explains {excuse:.3f} s")
        is_retryds_own = (response.field("Proxy-Status") is not None and
                          (response.grpc_status in (4, 14) if order.is_grpc
                           else response.status >= 502))
        if (answers := id_of(response)) != (None if is_retryds_own else order.number):
            self.breach("client", f"{order} got a {response.status} for {answers}")

    def delivered(self, order, response, began_at):
        if id_of(response) is None:
            return
        if order.is_grpc:
            ending = dict(response.trailers or response.fields)
            if ending.get("grpc-message", "").startswith("retryd") and response.grpc_status:
                return self.cut_off(order, response, began_at)
            if ending.get("soak-ending") != str(order.number):
                return self.breach("client", f"{order} ended with {ending}")
        has_failed = response.grpc_status != 0 if order.is_grpc else response.status != 200
        has_no_body = has_failed and (order.is_grpc or response.field("Soak-May-Lose-Body"))
        if response.body != due_body(response) and not (has_no_body and not response.body):
            self.breach("body", f"the response to {order} is not what the service sent")
        if not has_failed:
            self.wholes[order[1:]] += 1
        if order.is_download and len(self._resumes[order.number]) > 1:
            self.events["client: got a resumed download whole"] += 1

    def cut_off(self, order, response, began_at):
        self.events["client: was cut off in mid-response"] += 1
        has_expired = order.is_grpc and time.monotonic() - began_at >= settings.DEADLINE
        if response is None:
            self.breach("deadline", f"{order} was dropped with no answer")
        elif id_of(response) is None or not (order.number in self.may_be_cut or has_expired):
            self.breach("body", f"the response to {order} was cut without cause: {response}")
        elif not due_body(response).startswith(response.body):
            self.breach("body", f"the response to {order} is not what the service sent of it")

    def turned_back(self, order):
        """By a GOAWAY, which says that nothing was done."""
        if self.arrivals[order.number]:
            self.breach("post", f"{order} had arrived, yet a GOAWAY said that it had not")

    def came_too_late(self, order, sidecar):
        """Whether a busy machine made a request miss the last chance that a drain gives."""
        return (sidecar.drained_at is not None and not self.arrivals[order.number] and
                self._lateness.excuse(sidecar.drained_at, sidecar.drained_at) > DRAIN_GRACE / 2)

    def is_hopeless(self, seconds):
        return seconds > settings.DEADLINE + PATIENCE

    def check_budget(self):
        """For each upstream: in each spell, and in the whole run."""
        shares, count = [0], 0
        for successes, repeats in zip(self._success_times, self._repeat_times):
            everything = sorted(at for times in repeats.values() for at in times)
            periods = [*repeats.items(), *[(0, everything)] * bool(everything)]
            shares += [self._share_of_budget(successes, self.spell_began[spell], times,
                                             f"from spell {spell}") for spell, times in periods]
            count += len(everything)
        self.figures["retries, hedges and resumes that arrived"] = f"{count:,}"
        self.figures["most of its budget that a spell used"] = f"{max(shares):.0%}"

    def _share_of_budget(self, success_times, began, repeat_times, name):
        """No delay can break this bound: each token was granted after `began` and before its
        attempt arrived, and windows that do not overlap cover all those grants."""
        ended, window = repeat_times[-1], settings.BUDGET_WINDOW
        successes = (bisect.bisect(success_times, ended)
                     - bisect.bisect(success_times, began - window))
        on_their_way = 2 * self._clients
        allowed = (settings.BUDGET_RATIO * (successes + on_their_way)
                   + PROCESSES * settings.BUDGET_PER_SECOND * (ended - began + window))
        if len(repeat_times) > allowed:
            self.breach("budget", f"{name}: {len(repeat_times)} repeats, {allowed:.0f} allowed")
        return len(repeat_times) / allowed

    def report(self):
        rows = {**self.figures, "slowest answer": f"{self._slowest:.3f} s",
                "most lateness that excused one": f"{self._largest_excuse:.3f} s",
                **{f"status {key}": f"{count:,}" for key, count in sorted(self.statuses.items())},
                **{event: f"{count:,}" for event, count in sorted(self.events.items())}}
        lines = [f"{name:44}{value}" for name, value in rows.items()] + [""]
        for promise, words in PROMISES.items():
            details = self.breaches.get(promise, [])
            lines.append(f"BROKEN  {words} ({len(details):,})" if details else f"kept    {words}")
            lines += [f"          {detail}" for detail in details[:EXAMPLES]]
        return "\n".join(lines)
