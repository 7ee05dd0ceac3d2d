from crosscam.tracking.crop_selection import MAX_CREDIT, CropBudget, CropSelector, View
from crosscam.tracking.crops import Crop


def offer(selector, time_s):
    """A clean view of someone who has walked on."""
    view = View(time_s, [100 * time_s, 0, 100 * time_s + 40, 100], 0, 0.8, 0)
    selector.offer(view, lambda view: Crop(view.time_s, 0, view.quality, None, False))


def test_a_short_budget_goes_to_a_first_crop_and_then_to_the_track_that_may_have_switched():
    selectors = sure, crossed, _ = [CropSelector(0) for _ in range(3)]
    for selector in sure, crossed:
        offer(selector, 0)
        selector.take()
    crossed.interrupt(2)
    for selector in selectors:
        offer(selector, 5)
    assert [selector.worth(6, False) > 0 for selector in selectors] == [True] * 3

    budget = CropBudget()
    budget._credit = 0
    assert [crop is not None for crop in budget.take(selectors, 6, False)] == [False, False, True]
    budget._credit = MAX_CREDIT / 2
    assert [crop is not None for crop in budget.take(selectors, 6, False)] == [False, True, False]
    budget._credit = MAX_CREDIT
    assert [crop is not None for crop in budget.take(selectors, 6, False)] == [True, False, False]
