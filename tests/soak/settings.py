"""retryd's settings for the soak. Times are in seconds."""

MAX_ATTEMPTS = 4
DEADLINE = 1.0
ATTEMPT_TIMEOUT = 0.25
BUDGET_RATIO = 0.1
BUDGET_PER_SECOND = 5
BUDGET_WINDOW = 0.2

FIXED = {
    "listen.workers": 4,
    "retry.max_attempts": MAX_ATTEMPTS,
    "retry.deadline": f"{DEADLINE}s",
    "backoff.base": "10ms",
    "budget.ratio": f"{BUDGET_RATIO:.0%}",
    "budget.min_per_second": BUDGET_PER_SECOND,
    "budget.window": f"{BUDGET_WINDOW}s",
    "breaker.max_wait": "500ms",
    "limits.head_timeout": "5m",
}
ROUTES = {"one": "", "two": "host = two.soak\n        upstream = two",
          "reads": "host = reads.soak\n        upstream = two\n        methods = POST"}
BROKEN_FILE = "[retry]\nmax_attempts = many\n"


def settings_file(edition, urls, http2_urls, ca_file):
    """Editions differ in what a request in flight depends on. Only the deadline ends /patient."""
    def one_of(*choices):
        return choices[edition % len(choices)]

    return f"""
        [upstream]
        url = {", ".join(one_of(urls, urls[::-1]))}
        [upstream two]
        url = {", ".join(one_of(http2_urls, http2_urls, http2_urls[::-1]))}
        protocol = http2
        ca_file = {ca_file}
        [backoff]
        jitter = {one_of("full", "equal", "decorrelated", "none")}
        [limits]
        max_replay = {one_of("1MiB", "32KiB", "100KiB")}
    """ + "".join(f"""
        [route patient-{name}]
        path = /patient
        {keys}
        [route timed-{name}{one_of("", "-too")}]
        path = /timed
        strip_path = on
        attempt_timeout = {ATTEMPT_TIMEOUT}s
        hedge.after = {one_of("80ms", "80ms", "p99")}
        {keys}
    """ for name, keys in ROUTES.items())
