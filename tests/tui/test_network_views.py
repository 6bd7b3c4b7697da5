"""The Network and Backprop tabs, with real workers."""

from mlplab.pictures.protocol import Part
from mlplab.tui.results.backprop import BackpropView
from mlplab.tui.results.network import NetworkView
from mlplab.tui.results.pictures import FitView
from tests.support.playground import clicks, playground
from tests.support.runs import configured, trained

SMALL = "data.source=circles model.hidden=4,3 model.activation=tanh optimizer.lr=0.02"


async def click_on(player, view, wanted):
    """Click a cell that stands for a part, or for one of its settings."""
    await player.until(lambda: wanted in view._targets.values())
    x, y = next(cell for cell, target in view._targets.items() if target == wanted)
    await player.send(*clicks(view.region.x + x, view.region.y + y))


def weights(view):
    return view._picture.content.layers[1].weights if view._picture else None


async def test_the_diagram_follows_the_form_and_then_the_run():
    async with playground(f"{SMALL} train.epochs=100000") as player:
        view = player.app.screen.query_one(NetworkView)
        await player.sees("3 tanh")
        assert "Loss" in player.text and player.app.screen.query_one(FitView).display
        await player.until(lambda: weights(view))
        first = weights(view)

        await player.press("f5")
        await player.until(lambda: view._picture and view._picture.epoch)
        await player.sees("∇")
        assert weights(view) != first

        # Another network has none of the run's numbers, and is drawn while the run trains on.
        await player.press("3", "0", "0")
        await player.sees("2×300")
        assert "∇" not in player.text
        await player.until(lambda: view._picture)
        assert player.session.running
        assert view.when == "not trained yet" and len(view._picture.content.layers[1].means) == 128


async def test_keys_and_the_mouse_select_parts_and_go_to_their_settings():
    run = trained(f"{SMALL} model.dropout=0,0.25 train.epochs=2")
    async with playground(size=(120, 36)) as player:
        player.app.playground.follow(run)
        view = player.app.screen.query_one(NetworkView)
        await player.press("i")
        await player.sees("derivative")
        await player.press("right", "down", "down", "w", "w", "w")
        assert view.selected == Part(2, 1, 2)
        await player.until(lambda: view._picture.content.part == view.selected)
        weight = view._picture.content.layers[2].weights[1][2]
        await player.until(lambda: "← unit 3" in player.text)
        line = next(line for line in player.text.split("\n") if "← unit 3" in line)
        assert f"{abs(weight):.3g}" in line

        await player.press("up", "up", "enter", "5")
        await player.until(lambda: player.form.settings.model.hidden == (4, 5))

        await player.until(
            lambda: view.size.width < 70 and (Part(1, 3), "") in view._targets.values()
        )
        await click_on(player, view, (Part(1, 3), ""))
        await player.sees("Layer 1 · unit 4")
        await click_on(player, view, (Part(2), "model.dropout"))
        await player.until(lambda: not view.has_focus)
        await player.press("0")
        await player.until(
            lambda: not any(one.dropout for one in player.form.settings.model.layers)
        )


async def test_a_faulty_layer_is_named_in_the_diagram():
    deep = f"model.hidden={','.join('8' * 7)} model.activation=sigmoid"
    run = trained(f"{deep} optimizer.name=sgd train.epochs=1")
    async with playground(size=(200, 50)) as player:
        player.app.playground.follow(run)
        await player.sees("tiny ∇")
        player.app.playground.follow(trained("model.hidden=32,32 model.init=zeros train.epochs=1"))
        await player.sees("100% dead")


async def test_an_example_is_walked_forward_and_back_and_the_run_is_left_alone():
    run = trained(f"{SMALL} model.dropout=0.5 train.epochs=2")
    files = {file: file.read_bytes() for file in run.folder.path.iterdir() if file.is_file()}
    async with playground() as player:
        player.app.playground.follow(run)
        view = player.app.screen.query_one(BackpropView)
        await player.press("b", "end", "home", "right")  # before the numbers have come
        await player.sees("Z1 = X·W1ᵀ + b1")
        assert "epoch 2" in player.text
        await player.press("right", "right")
        await player.sees("dropped at random")
        await player.press("m")
        await player.sees("nothing is dropped")
        await player.press("n", "b")
        await player.sees("Example 2")
        await player.sees("= Ŷ − Y")
        await player.press("end")
        await click_on(player, view, (Part(1, 2), ""))
        await player.sees("b1[3] ")

        await player.press("escape")
        assert player.form in player.app.screen.focused.ancestors
        await player.pilot.resize_terminal(120, 36)
        view.parent.action_select("Boundary")
        await player.until(lambda: "□" in player.text)
        await player.send(*clicks(*player.place_of("□")))
        await player.sees("Validation example")
        assert view.trace.label == 1 and "The example" in player.text
    assert files == {file: file.read_bytes() for file in files}


async def test_backpropagation_needs_no_run_and_follows_the_form():
    async with playground("model.hidden=2 model.activation=sigmoid") as player:
        await player.press("b", "right", "right")
        await player.sees("A1 = sigmoid(Z1)")
        assert "not trained yet" in player.text
        player.form.put(configured("model.hidden=2 model.activation=relu"))
        await player.sees("A1 = relu(Z1)")


async def test_a_redraw_that_is_already_due_does_not_freeze_the_playground():
    async with playground() as player:
        view = player.app.screen.query_one(NetworkView)
        view._wait(-0.01, lambda: None)
        assert view._timer._interval > 0  # before anything is awaited, or the test would hang
