"""Accuracy against time on MovieLens 1M, for fuzzrec and its peers: the plot of the benchmarks page."""

from matplotlib.figure import Figure
from matplotlib.ticker import FuncFormatter

from benchmarks import harness, speed
from benchmarks.harness import Results, duration, table
from benchmarks.libraries import Entry
from benchmarks.splits import prepare

DATA = "ml-1m"
ITEMS, USERS = (speed.neighbor_predictions(of) for of in ("item", "user"))
PANELS = {
    ("fit-all", "Lists: nDCG@10 (higher is better)", "Time to fit and make everyone's top 10"): {
        "fuzzrec": speed.DEFAULT,
        "fuzzrec, fixed rules": speed.GIVEN,
        "fuzzrec, item neighbors": ITEMS.ours,
        **{each.label: each for each in (speed.ALS, speed.RECTOOLS, speed.LENSKIT, speed.SIMILARIPY)},
    },
    ("predict", "Ratings: RMSE (lower is better)", "Time to fit and predict 200,000 ratings"): {
        "fuzzrec": speed.DEFAULT,
        "fuzzrec, item neighbors": ITEMS.ours,
        "fuzzrec, user neighbors": USERS.ours,
        "LensKit, by item": ITEMS.peers[1],
        "LensKit, by user": USERS.peers[1],
        "Cornac, by item": ITEMS.peers[2],
    },
}


def point(results: Results, task: str, entry: Entry, options) -> tuple[float, float] | None:
    """Its time and its accuracy. What `speed` has measured is not measured again."""
    if results.due(key := speed.key(DATA, task, entry)) and not options.show:
        job = {"task": task, "contender": entry.contender, "settings": entry.settings, "data": DATA}
        results.add(
            key,
            harness.call(
                "speed.measure", job | {"runs": 3, "patience": 5}, options.threads, entry.environment
            ),
        )
    record = results.get(key)
    return (record["seconds"], float(record["accuracy"].split()[1])) if "seconds" in record else None


def main() -> None:
    parser = harness.parser(__doc__)
    parser.add_argument("--output", default=harness.ROOT / "docs" / "images" / "accuracy-against-time.png")
    options = parser.parse_args()
    results, figure, lines = Results("speed", options.redo), Figure((10, 3.9), layout="constrained"), []
    prepare(DATA)
    for axes, ((task, title, clock), entries) in zip(figure.subplots(1, 2), PANELS.items(), strict=True):
        for label, entry in entries.items():
            if found := point(results, task, entry, options):
                color = "#1f5fa8" if label.startswith("fuzzrec") else "#6b6b6b"
                axes.plot(*found, "o", color=color)
                axes.annotate(label, found, (6, -3), textcoords="offset points", color=color, fontsize=9)
                lines.append([title.partition(":")[0], label, duration(found[0]), f"{found[1]:.4f}"])
        axes.set(title=title, xlabel=f"{clock}, on a log scale", xscale="log")
        axes.set_xlim(right=4 * axes.get_xlim()[1])
        axes.xaxis.set_major_formatter(FuncFormatter(lambda seconds, _: f"{seconds:g} s"))
        axes.spines[["top", "right"]].set_visible(False)
        axes.grid(alpha=0.25)
    figure.savefig(options.output, dpi=110)
    print(table(["Job", "Library", "Time", "Accuracy"], lines))


if __name__ == "__main__":
    main()
