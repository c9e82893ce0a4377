"""What the clients and the service saw, and whether retryd kept its promises."""

import array
import bisect
import collections
import time

from . import settings
from .messages import body_of, id_of, matches_checksum

PROMISES = {
    "post": "no POST arrives twice",
    "client": "no response goes to the wrong client",
    "body": "no body is altered",
    "deadline": "every client that stays gets an answer by its deadline",
    "budget": "the budget and max_attempts hold",
    "descriptors": "descriptors end where they began",
    "memory": "memory ends where it began",
    "exit": "retryd lives to the end, and exits with 0 and no sanitizer report",
    "chaos": "the run met every kind of trouble, and most requests still succeeded",
}
EXAMPLES = 3


class Ledger:
    def __init__(self, script, clients, slack):
        self.breaches = collections.defaultdict(list)
        self.events = collections.Counter()
        self.statuses = collections.Counter()
        self.figures = {}
        self.may_be_cut = set()
        self.spell_began = {}
        self._script, self._clients, self._slack = script, clients, slack
        self._arrivals = array.array("H", bytes(2 * script.total))
        self._success_times = array.array("d")
        self._repeat_times = collections.defaultdict(list)  # by the spell of the request
        self._slowest = 0

    def breach(self, promise, detail):
        self.breaches[promise].append(detail)

    def arrived(self, request):
        """A head counts, whether or not its body follows."""
        number = id_of(request)
        count = self._arrivals[number] = self._arrivals[number] + 1
        if count > 1 and self._script.method(number) == b"POST":
            self.breach("post", f"request {number} arrived {count} times")
        if count > settings.MAX_ATTEMPTS:
            self.breach("budget", f"request {number} arrived {count} times")
        if count > 1 or request.attempt != 1:
            self._repeat_times[self._script.spell_of(number)].append(time.monotonic())

    def received(self, request):
        if not matches_checksum(request):
            self.breach("body", f"request {id_of(request)} does not match its checksum")

    def succeeded(self):
        self._success_times.append(time.monotonic())

    def answered(self, number, response, seconds):
        self.statuses[response.status] += 1
        self._slowest = max(self._slowest, seconds)
        if seconds > settings.DEADLINE + self._slack:
            self.breach("deadline", f"request {number} was answered after {seconds:.2f} s")
        is_retryds_own = response.status >= 502 and response.values("Proxy-Status")
        if (answers := id_of(response)) != (None if is_retryds_own else number):
            self.breach("client", f"request {number} got a {response.status} for {answers}")

    def delivered(self, number, response):
        was_let_go = not response.body and response.field("Soak-May-Lose-Body")
        if id_of(response) is not None and not was_let_go and not matches_checksum(response):
            self.breach("body", f"the response to {number} does not match its checksum")

    def cut_off(self, number, response):
        self.events["client: was cut off in mid-response"] += 1
        if response is None:
            self.breach("deadline", f"request {number} lost its connection with no answer")
        elif number not in self.may_be_cut or response.body != body_of(number, len(response.body)):
            self.breach("body", f"the response to {number} is not what the service sent of it")

    def is_hopeless(self, seconds):
        return seconds > 2 * settings.DEADLINE + self._slack

    def check_budget(self):
        """For each spell, and for the whole run."""
        shares = [self._share_of_budget(self.spell_began[spell], times, f"spell {spell}")
                  for spell, times in self._repeat_times.items()]
        everything = sorted(at for times in self._repeat_times.values() for at in times)
        if everything:
            shares.append(self._share_of_budget(self.spell_began[0], everything, "the run"))
            self.figures["retries and hedges that arrived"] = f"{len(everything):,}"
            self.figures["most of its budget that a spell used"] = f"{max(shares):.0%}"

    def _share_of_budget(self, began, repeat_times, name):
        """No delay can break this bound: each token was granted after `began` and before its
        attempt arrived, and windows that do not overlap cover all those grants."""
        ended, window = repeat_times[-1], settings.BUDGET_WINDOW
        successes = (bisect.bisect(self._success_times, ended)
                     - bisect.bisect(self._success_times, began - window))
        on_their_way = 2 * self._clients
        allowed = (settings.BUDGET_RATIO * (successes + on_their_way)
                   + settings.BUDGET_PER_SECOND * (ended - began + window))
        if len(repeat_times) > allowed:
            self.breach("budget", f"{name}: {len(repeat_times)} repeats, {allowed:.0f} allowed")
        return len(repeat_times) / allowed

    def report(self):
        rows = {**self.figures, "slowest answer": f"{self._slowest:.3f} s",
                **{f"status {key}": f"{count:,}" for key, count in sorted(self.statuses.items())},
                **{event: f"{count:,}" for event, count in sorted(self.events.items())}}
        lines = [f"{name:40}{value}" for name, value in rows.items()] + [""]
        for promise, words in PROMISES.items():
            details = self.breaches.get(promise, [])
            lines.append(f"BROKEN  {words} ({len(details):,})" if details else f"kept    {words}")
            lines += [f"          {detail}" for detail in details[:EXAMPLES]]
        return "\n".join(lines)
