"""PyTorch's own account of its memory, to hold opprof's against."""


def peak_by_torch_profiler(function):
    """Summed from its events: its own running total keeps blocks of earlier sessions."""
    import torch

    with torch.profiler.profile(profile_memory=True) as theirs:
        function()
    events = [event for event in theirs.profiler.kineto_results.events() if event.name() == "[memory]"]
    live = peak = 0
    for event in sorted(events, key=lambda event: event.start_ns()):
        live += event.nbytes()
        peak = max(peak, live)
    return peak
