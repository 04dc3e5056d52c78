from dataclasses import replace

import numpy as np
import pytest
from scipy import ndimage

from prisar.evaluation.copies import copy_scores
from prisar.evaluation.intervals import accuracy_interval
from prisar.evaluation.verdict import decide, obstacle
from prisar.training.augmentation import Augmentation
from prisar.training.recogniser import Framing, recognise, train_recogniser

CHIPS = np.arange(2000)


def hits(accuracy, seed):
    return np.random.default_rng(seed).random((3, len(CHIPS))) < accuracy


def test_with_identical_seeds_the_interval_is_the_binomial_one():
    mean, low, high = accuracy_interval(np.tile(CHIPS < 1600, (3, 1)), CHIPS)
    assert mean == 0.8
    assert (high - low) / 2 == pytest.approx(1.96 * np.sqrt(0.8 * 0.2 / 2000), rel=0.01)


def test_near_copies_and_unsteady_seeds_widen_the_interval():
    def width(correct, clusters):
        return np.ptp(accuracy_interval(correct, clusters)[1:])

    steady = np.tile(CHIPS < 1600, (3, 1))
    assert width(steady, CHIPS // 16) == pytest.approx(4 * width(steady, CHIPS), rel=0.03)
    assert width(np.array([[1500], [1600], [1700]]) > CHIPS, CHIPS) > 5 * width(steady, CHIPS)


@pytest.mark.parametrize(("accuracy", "verdict"), [(0.9, "gain"), (0.8, "no gain"), (0.7, "harm")])
def test_the_verdict_follows_the_difference(accuracy, verdict):
    assert decide({"classical": hits(0.8, 0), "generated": hits(accuracy, 1)}, CHIPS, None).verdict == verdict


def test_equal_arms_are_seldom_called_different():
    arms = ({"classical": hits(0.8, seed), "generated": hits(0.8, seed + 500)} for seed in range(200))
    assert sum(decide(correct, CHIPS, None).verdict != "no gain" for correct in arms) <= 10


def test_seen_or_too_few_test_chips_give_no_verdict(few_chips, test_chips):
    assert obstacle(test_chips, {chip.fingerprint for chip in few_chips.chips}) is None
    assert "1 of the 36" in obstacle(test_chips, {test_chips.chips[3].fingerprint})
    assert "generated" in obstacle(replace(test_chips, chips=[replace(test_chips.chips[0], source="generated")]), set())
    made_up = replace(few_chips, chips=[replace(few_chips.chips[0], source="generated")])
    assert "their own generator" in obstacle(test_chips, made_up.fingerprints)
    assert "cover 8 sectors" in obstacle(few_chips, set())


def test_a_recogniser_names_chips_at_angles_between_its_own(test_chips):
    train, between = (
        replace(test_chips, chips=[chip for chip in test_chips.chips if chip.label.azimuth_deg % 40 == first_deg])
        for first_deg in (5, 25)
    )
    framing = Framing.of(train)
    model = train_recogniser(framing, framing.examples(train), None, Augmentation(), steps=60, seed=0, title="")
    asked = framing.examples(between)
    assert (recognise(model, framing, asked)[0] == asked.classes.numpy()).mean() > 0.9


def test_a_copy_is_found_however_it_is_moved(few_chips, test_chips):
    chip = few_chips.chips[3]
    moved = np.roll(ndimage.rotate(chip.pixels[:, ::-1], 9, reshape=False, mode="mirror"), (2, -3), (0, 1))
    copy, fresh = copy_scores(replace(few_chips, chips=[replace(chip, pixels=moved), test_chips.chips[9]]), few_chips)
    assert copy > 0.6 > 0.35 > fresh
