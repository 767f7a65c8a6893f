"""The atomics explorer: choose a program and a schedule, and step through the run."""

from matplotlib.figure import Figure

from opslab.course import threads
from opslab.viz._timeline import thread_timeline
from opslab.viz.explorers._explorer import Explorer, widgets

PROGRAMS = {
    "plain add": threads.plain_add,
    "atomic add": threads.single_step_add,
    "compare-and-swap multiply": threads.retrying_multiply,
}
START, VALUES = 10, (2, 3)


def draw(figure: Figure, program: str, schedule: str, step: int) -> None:
    figure.subplots_adjust(left=0.02, bottom=0.02)
    trace = threads.run(PROGRAMS[program], VALUES, START, schedule)
    title = f"{program}: A brings {VALUES[0]}, B brings {VALUES[1]}"
    thread_timeline(trace, step, title=title, ax=figure.subplots())


def build() -> Explorer:
    schedules = {
        name: tuple(trace.schedule for trace in threads.every_run(program, VALUES, START))
        for name, program in PROGRAMS.items()
    }
    program = widgets.Dropdown(options=list(PROGRAMS))
    schedule = widgets.SelectionSlider(options=schedules[program.value], value="ABAB")
    step = widgets.IntSlider(4, min=0, max=4)

    def constrain() -> None:
        if schedule.options != schedules[program.value]:
            schedule.options = schedules[program.value]
        at_the_end = step.value == step.max
        step.max = len(schedule.value)
        if at_the_end:
            step.value = step.max

    controls = {"program": program, "schedule": schedule, "step": step}
    return Explorer(draw, controls, size=(8, 3.2), constrain=constrain)
