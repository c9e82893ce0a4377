"""What the seed decides: each request, the fate of each attempt, and the weather.

A choice depends on the request's id and not on the order of events, which no seed can fix.
"""

import collections
import random
from typing import NamedTuple

WARM_UP = 500
TROUBLES = ["storm", "blip", "restart of one", "restart of both", "reload", "failed reload",
            "drain"]
# A round is each trouble once, among calm spells. A short run squeezes one round in.
SPELL_LENGTH = 500
SPELLS_IN_A_ROUND = 80

# Weights are in 10,000ths.
KINDS = {"GET": 4000, "PUT": 2000, "POST": 2000, "download": 200, "gRPC read": 900,
         "gRPC write": 900}
# Whether the client, and whether the service, speaks HTTP/2.
PAIRS = {(False, False): 2500, (False, True): 2500, (True, False): 2500, (True, True): 2500}
PATHS = {b"/timed": 8000, b"/patient": 2000}
SIZES = {24: 3000, 300: 4000, 1500: 2800, 20_000: 150, 70_000: 35, 300_000: 15}
CHUNKING = {False: 8500, True: 1500}
MANNERS = {"stay": 9960, "vanish in mid-upload": 10, "reset while waiting": 10,
           "close while waiting": 10, "vanish in mid-response": 10}
FAULTS = {"503": 60, "reset": 15, "close": 10, "answer late": 25, "stall": 15,
          "stall in mid-body": 15, "truncate the head": 10, "truncate the body": 20,
          "reset in mid-body": 10, "close after answering": 10, "go away": 20}
DOWNLOAD_SIZES = {2000: 1500, 40_000: 1500, 80_000: 6000, 300_000: 1000}
DOWNLOAD_FAULTS = {"answer": 5000, "truncate the body": 3500, "reset in mid-body": 1500}
TWISTS = {"none": 5500, "new version": 1500, "new version, If-Range ignored": 1500,
          "wrong range": 1500}
CALM = {**FAULTS, "answer": 10_000 - sum(FAULTS.values())}
STORM = {**CALM, "503": FAULTS["503"] + 5000, "answer": CALM["answer"] - 5000}


class Order(NamedTuple):
    """What a client asks for."""

    number: int
    kind: str
    method: bytes
    host: bytes
    path: bytes
    from_http2: bool
    to_http2: bool
    is_grpc: bool
    is_download: bool

    @classmethod
    def facts(cls, kind, pair, path):
        is_grpc = kind.startswith("gRPC")
        from_http2, to_http2 = (True, True) if is_grpc else pair
        method = "POST" if is_grpc else "GET" if kind == "download" else kind
        host = b"reads.soak" if kind == "gRPC read" else b"two.soak" if to_http2 else b"soak"
        return kind, method.encode(), host, path, from_http2, to_http2, is_grpc, kind == "download"

    def __str__(self):
        return f"request {self.number} ({self.flavour}, {self.path.decode()})"

    @property
    def flavour(self):
        return f"{self.kind}, HTTP/{1 + self.from_http2} to {1 + self.to_http2}"


class Die:
    def __init__(self, weights, generator):
        self.faces = [face for face, weight in weights.items() for _ in range(weight)]
        generator.shuffle(self.faces)
        self.salt = generator.getrandbits(60)

    def __call__(self, number, attempt=0):
        return self.faces[hash((number, self.salt, attempt)) % len(self.faces)]


class Script:
    """Ids count from 0. After the warm-up, they fall into spells, each with its weather."""

    def __init__(self, seed, requests):
        generator = random.Random(seed)
        self.total = WARM_UP + requests
        self.round_length = min(SPELLS_IN_A_ROUND, requests // SPELL_LENGTH)
        deck = TROUBLES + ["calm"] * (self.round_length - len(TROUBLES))
        self.weathers = ["calm"]
        while len(self.weathers) <= self.spell_of(self.total):
            self.weathers += generator.sample(deck, len(deck))
        self.size, self.is_chunked, self.manner = (
            Die(weights, generator) for weights in (SIZES, CHUNKING, MANNERS))
        self.download_size, self.download_fault, self.twist = (
            Die(weights, generator) for weights in (DOWNLOAD_SIZES, DOWNLOAD_FAULTS, TWISTS))
        kind, pair, path, self._calm, self._storm = (
            Die(weights, generator) for weights in (KINDS, PAIRS, PATHS, CALM, STORM))
        self._facts = Die(collections.Counter(map(Order.facts, kind.faces, pair.faces, path.faces)),
                          generator)

    def order(self, number):
        order = Order(number, *self._facts(number))
        return order._replace(path=b"/patient") if self._is_left_to_the_deadline(number) else order

    def spell_of(self, number):
        return 0 if number < WARM_UP else 1 + (number - WARM_UP) // SPELL_LENGTH

    def fault(self, number, attempt):
        if self._is_left_to_the_deadline(number):
            return "stall"
        is_stormy = self.weathers[self.spell_of(number)] == "storm"
        return (self._storm if is_stormy else self._calm)(number, attempt)

    def _is_left_to_the_deadline(self, number):
        """Counted from the end, since no restart follows the last request to end its stall."""
        return (self.total - number) % (2 * SPELL_LENGTH) == 1
