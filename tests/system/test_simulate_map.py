"""Every cell of the map in tests/drills, simulated."""

from dataclasses import replace

import pytest

from drills import map as outage_map
from harness import BINARY, SANITIZED

# The sanitizers would find nothing in the busiest cells that they miss in the others.
CELLS = [cell for cell in outage_map.CELLS if not SANITIZED or cell.scenario.rate == 20]


@pytest.mark.parametrize("row", dict.fromkeys(cell.row for cell in CELLS))
def test_the_defaults_meet_the_target_at_each_rate(row):
    for cell in CELLS:
        if cell.row == row:
            run = outage_map.simulate(BINARY, cell)
            assert cell.is_met(run), f"at {cell.scenario.rate} a second: {cell.show(run)}"


def test_a_restart_past_two_thirds_of_the_deadline_misses_it():
    cell = next(cell for cell in CELLS if cell.scenario.rate == 20)
    faults = (replace(cell.scenario.faults[0], length=25),)
    longer = replace(cell, scenario=replace(cell.scenario, faults=faults))
    assert not longer.is_met(outage_map.simulate(BINARY, longer))
