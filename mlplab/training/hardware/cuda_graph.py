"""Replaying a chunk as a CUDA graph: one launch in place of thousands."""

from collections.abc import Callable

import torch

from mlplab.training.step_chunk import StepChunk

Runner = Callable[[], None]


def capture_cuda_graph(run: Runner) -> Runner:
    """Record the kernels that `run` launches, and return a call that replays them."""
    # Libraries set themselves up on first use, which must happen outside the capture, and on a
    # side stream as the capture itself does.
    side = torch.cuda.Stream()
    side.wait_stream(torch.cuda.current_stream())
    with torch.cuda.stream(side):
        run()
    torch.cuda.current_stream().wait_stream(side)
    graph = torch.cuda.CUDAGraph()
    # A capture that fails does not go back to the stream that it began on, so the outer one does.
    with torch.cuda.stream(side), torch.cuda.graph(graph, stream=side):
        run()
    return graph.replay


def checked_replay(chunk: StepChunk, notify: Callable[[str], None]) -> Runner:
    """Return a graph's replay if it matches the plain steps on the loaded chunk, else those.

    Either way the stack is left as it was found.
    """
    stack = chunk.stack
    start = stack.snapshot()

    def outcome(run: Runner) -> list[torch.Tensor]:
        stack.restore(start)
        chunk.results.zero_()
        run()
        return [*stack.state.values(), chunk.results]

    try:
        expected = [tensor.clone() for tensor in outcome(chunk.run)]
        replay = capture_cuda_graph(chunk.run)
        pairs = zip(outcome(replay), expected, strict=True)
        if all(torch.allclose(a, b, rtol=1e-4, atol=1e-6, equal_nan=True) for a, b in pairs):
            return replay
        problem = "its replay did not match the plain steps"
    except RuntimeError as error:
        problem = str(error).partition("\n")[0]
    finally:
        stack.restore(start)
    notify(f"Training without a CUDA graph, which is slower: {problem}")
    return chunk.run
