"""Print docs/paper.md's tables and redraw its figures: python -m benchmarks.paper [FOLDER OF THE STUDIES]"""

import sys
from pathlib import Path

import numpy as np
from matplotlib.figure import Figure

from benchmarks.claims import CLAIMS, bias, late_bias, steps
from temd3_ros.core.noise import OUNoise
from temd3_ros.core.settings import resolve_settings
from temd3_ros.report.figures import plot, styles, to_svg
from temd3_ros.report.runs import find_runs, group_runs
from temd3_ros.report.statistics import bootstrap, interval
from temd3_ros.tasks.fetch.layout import PERIOD

FOLDER = Path("docs/paper")
CURVES = ("return", "actor_loss", "eval_success")
# For each study, its figures: the variants to draw, and a measure for each panel.
FIGURES = {
    "paper": {
        "td3": (["TEMD3", "TD3", "TEMD3, plain mean"], ("return", "actor_loss", "eval_return", "eval_success")),
        "bias": (["TEMD3", "TD3", "TEMD3, plain mean", "DDPG"], ("value_bias", "q1")),
        "noise": (["TEMD3", "TEMD3, Gaussian noise"], CURVES),
        "target": (["TEMD2", "DDPG", "MD2"], CURVES),
        "actors": (["TEMD3", "TEMD3, one actor"], CURVES),
        "delay": (["TEMD3", "TEMD3, delay 1"], CURVES),
    },
    "push": {"push": (["TEMD3", "TD3"], ("eval_success",))},
    "replay": {
        "replay": (["pool of moved episodes", "uniform", "prioritised", "pool of high returns"], ("eval_success",))
    },
}


def panels(count):
    rows = 2 if count == 4 else 1
    figure = Figure(figsize=(max(5.2, 3.8 * count / rows), 2.9 * rows), layout="constrained")
    return figure, figure.subplots(rows, count // rows, squeeze=False).flat


def draw_curves(name, groups, measures):
    figure, all_axes = panels(len(measures))
    for axes, measure in zip(all_axes, measures, strict=True):
        plot(axes, measure, groups, legend=measure == measures[0])
        if measure == "value_bias":  # the first policies' errors would flatten the rest
            axes.set_yscale("symlog", linthresh=1)
            axes.yaxis.set_major_formatter("{x:g}")
    (FOLDER / f"{name}.svg").write_bytes(to_svg(figure))


def draw_noise():
    settings = resolve_settings({"preset": "paper"})
    figure, all_axes = panels(2)
    kinds = {"OU": settings.noise_time, "Gaussian": 0}
    for axes, (name, (_, colour)) in zip(all_axes, styles(list(kinds)).items(), strict=True):
        noise = OUNoise(np.full(8, settings.noise_std), kinds[name], np.random.default_rng(0))
        traces = np.array([noise.step(PERIOD) for _ in range(10_000)])
        stays = 1 / (np.diff(traces > 0, axis=0)).mean(axis=0)
        print(f"{name} noise stays on one side for {with_interval(stays)} steps")
        axes.plot(traces[:200, 0], color=colour, linewidth=1)
        axes.axhline(0, color="grey", linewidth=0.5)
        axes.set(xlabel="Steps", ylim=(-1.3, 1.3))
        axes.set_title(f"{name} noise", loc="left", fontsize=11)
        axes.spines[["top", "right"]].set_visible(False)
    (FOLDER / "traces.svg").write_bytes(to_svg(figure))


def number(value):
    return f"{value:,.0f}" if abs(value) >= 100 else f"{value:.2f}" if abs(value) >= 0.1 else f"{value:.2g}"


def with_interval(values):
    low, high = interval(bootstrap(np.array(values), np.mean))
    return f"{number(np.mean(values))} ({number(low)} to {number(high)})"


def print_tables(claims, groups):
    for claim in claims:
        means, contrast, (low, high) = claim.compare(groups)
        kind = "difference" if claim.ratio_below is None else "ratio"
        print(
            f"| {claim.text} | {claim.measure.__name__.replace('_', ' ')}: {' against '.join(map(number, means))} "
            f"| {kind} {contrast:.2f} ({low:.2f} to {high:.2f}) | {claim.verdict(low, high)} |"
        )
    print()
    for name, runs in groups.items():
        needed = [steps(run) for run in runs]
        cells = [name, f"{sum(np.isfinite(run.steps_to(0.95)) for run in runs)} of {len(runs)}", with_interval(needed)]
        cells.append(f"{min(needed):,.0f} to {max(needed):,.0f}")
        if "value_bias" in runs[0].series:
            cells += [with_interval([measure(run) for run in runs]) for measure in (bias, late_bias)]
        print(f"| {' | '.join(cells)} |")


if __name__ == "__main__":
    FOLDER.mkdir(exist_ok=True)
    draw_noise()
    for study, claims in CLAIMS.items():
        finished = [run for run in find_runs([Path(*sys.argv[1:] or ["runs"], study)]) if "episodes" in run.summary]
        (groups,) = group_runs(finished).values()
        print(f"\n{study}\n")
        print_tables(claims, groups)
        for name, (variants, measures) in FIGURES[study].items():
            draw_curves(name, {variant: groups[variant] for variant in variants}, measures)
