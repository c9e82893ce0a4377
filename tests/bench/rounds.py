"""Measuring in rounds. The machine's speed drifts, so only figures of one round are divided."""

import math
import statistics

BEFORE = "before"  # the name of the retryd that --against gives


def in_rounds(count, subjects, measure):
    """Each subject's results, by its name. The order turns about, so that none always leads."""
    results, order = {subject.name: [] for subject in subjects}, list(subjects)
    for _ in range(count):
        for subject in order:
            results[subject.name].append(measure(subject))
        order.reverse()
    return results


def count_of_rounds(options, usual):
    """For a table with a count of its own, which is too few to compare two builds."""
    return options.rounds if options.against else usual


def figure(value):
    return f"{value:,.1f}" if value < 1000 else f"{value:,.0f}"


def ratios_to_retryd(samples, name):
    return [theirs / ours for theirs, ours in zip(samples[name], samples["retryd"])]


def bounds_of_median(values):
    """Two of the values that enclose the true median 19 times in 20; None if there are too few."""
    count, ordered = len(values), sorted(values)
    outside, chance = -1, 0
    while (chance := chance + 2 * math.comb(count, outside + 1) / 2 ** count) <= 0.05:
        outside += 1
    return (ordered[outside], ordered[-1 - outside]) if outside >= 0 else None


def against_headings(options):
    return ["before / retryd (range of rounds)", "95% bounds"] if options.against else []


def against_cells(samples):
    """Over 1, retryd is ahead of the build before."""
    if BEFORE not in samples:
        return []
    ratios = ratios_to_retryd(samples, BEFORE)
    bounds = bounds_of_median(ratios)
    return [f"**{statistics.median(ratios):.3f}** ({min(ratios):.2f} to {max(ratios):.2f})",
            "{:.3f} to {:.3f}".format(*bounds) if bounds else ""]
