"""The loop, the losses, the thresholds and the scores, on numbers whose answers are known."""

import numpy as np
import pytest
import torch
from scipy.spatial.distance import jensenshannon

from edge.decision.fusion import fuse, softmax
from edge.errors import InputError
from edge.types import Detections
from export.training import loop, losses, thresholds
from export.training.evaluation.finding import average_precision
from export.training.evaluation.scores import interval


def train(folder, spoil=lambda call, pictures: pictures, identity="same"):
    torch.manual_seed(0)
    model, calls = (
        torch.nn.Sequential(torch.nn.BatchNorm1d(3), torch.nn.Dropout(0.2), torch.nn.Linear(3, 1)),
        [],
    )

    def loss(rng):
        calls.append(None)
        return (
            model(spoil(len(calls), torch.tensor(rng.normal(size=(4, 3))).float())).square().mean()
        )

    optimizer = torch.optim.AdamW(model.parameters(), 0.1)
    loop.fit(model, optimizer, loss, loop.Schedule(50, 4), folder / "resume.pt", identity)
    return torch.cat([tensor.flatten() for tensor in model.state_dict().values()]), len(calls)


def test_a_resumed_run_ends_where_an_unbroken_one_does(tmp_path):
    def interrupt(call, pictures):
        if call == 30:
            raise KeyboardInterrupt
        return pictures

    with pytest.raises(KeyboardInterrupt):
        train(tmp_path / "broken", interrupt)
    resumed, steps_run = train(tmp_path / "broken")
    assert steps_run == 30
    assert torch.equal(resumed, train(tmp_path / "unbroken")[0])
    with pytest.raises(InputError, match="other data"):
        train(tmp_path / "broken", identity="other")


def test_a_batch_that_is_not_finite_leaves_no_trace(tmp_path):
    weights, _ = train(tmp_path, lambda call, pictures: pictures * (np.nan if call % 7 == 0 else 1))
    assert weights.isfinite().all()


def test_the_rate_restarts_warm():
    factors = [
        loop.Schedule(30, 1, warm_restarts=True).rate_factor(step) for step in (0, 9, 10, 20, 29)
    ]
    assert factors == pytest.approx([1, 0.024, 1, 0.5, 0.006], abs=0.001)


def test_training_fuses_as_the_service_does():
    logits = np.random.default_rng(0).normal(0, 3, (5, 4, 7))
    trained = losses.fused_log_p(torch.tensor(logits).log_softmax(-1)).exp().numpy()
    assert trained == pytest.approx(fuse(logits, np.ones(4), np.ones(4)))


@pytest.mark.parametrize(
    ("opinions", "routed"),
    [([[0.7, 0.3], [0.35, 0.65]], True), ([[0.99, 0.01], [0.7, 0.3]], False)],
)
def test_the_joint_loss_rewards_diversity_on_routed_samples_only(opinions, routed):
    fused = fuse(np.log(opinions), np.ones(2), np.ones(2))
    focal = sum(-((1 - p[0]) ** 2) * np.log(p[0]) for p in (*opinions, fused))
    found = losses.joint_loss(torch.tensor([opinions]).log(), torch.tensor([[True, False]]))
    assert float(found) == pytest.approx(
        focal - 0.1 * routed * jensenshannon(*opinions) ** 2, abs=1e-5
    )


def honest_opinions(rng, count=3000):
    logits = rng.normal(0, 3, (count, 4))
    return logits, np.eye(4, dtype=bool)[(logits + rng.gumbel(size=logits.shape)).argmax(axis=1)]


def test_calibration_cools_an_overconfident_member_and_discounts_a_useless_one():
    rng = np.random.default_rng(0)
    honest, truth = honest_opinions(rng)
    logits = np.stack([honest * 3, rng.normal(0, 5, honest.shape)], 1)
    temperatures, priors = thresholds.fit_fusion(logits, truth)
    assert temperatures[0] == pytest.approx(3, rel=0.2)
    assert priors[0] > 0.9


@pytest.mark.parametrize("budget", [0.2, 0.4])
def test_routing_spends_its_budget_and_no_more(budget):
    logits, truth = honest_opinions(np.random.default_rng(0))
    limits = thresholds.routing_thresholds(softmax(logits), truth, budget)
    assert budget - 0.03 < thresholds.is_routed(softmax(logits), *limits).mean() <= budget


def test_no_budget_lets_a_toss_up_pass():
    logits, truth = honest_opinions(np.random.default_rng(0))
    assert thresholds.routing_thresholds(softmax(logits), truth, 0) == (0.5, 0.1)


def test_the_cascade_asks_the_dear_member_only_where_the_cheap_one_is_lost():
    rng = np.random.default_rng(0)
    truth = np.eye(4, dtype=bool)[rng.integers(4, size=1000)]
    cheap = truth * 8.0 * (np.arange(1000) % 5 > 0)[:, None] + rng.normal(0, 0.1, truth.shape)
    logits = np.stack([truth * 8.0, cheap, rng.normal(0, 0.1, truth.shape)], 1)
    cascade = thresholds.cheapest_cascade(
        logits, np.ones(3), np.ones(3), np.array([20, 1, 5]), truth
    )
    assert (cascade.members, cascade.mean_cost) == ((1, 0), pytest.approx(1 + 0.2 * 20))


def test_the_grade_floor_rises_until_bad_fruit_no_longer_passes():
    good_share = np.array([0.99] * 50 + [0.78] * 10)
    truth = np.array([[True, False]] * 50 + [[False, True]] * 10)
    assert thresholds.least_safe_floor(np.column_stack([good_share, 1 - good_share]), truth) == 0.8


def test_the_grade_floor_falls_before_it_rechecks_a_tenth_of_sound_fruit():
    good_share, truth = np.linspace(0.6, 0.8, 50), np.array([[True, False]] * 50)
    assert thresholds.least_safe_floor(np.column_stack([good_share, 1 - good_share]), truth) == 0.6


def test_average_precision_counts_a_second_box_on_one_fruit_as_false():
    truth = np.array([[0, 0, 10, 10], [20, 0, 30, 10]])
    found = Detections(truth[[0, 0, 1]], np.array([0.9, 0.8, 0.7]))
    assert average_precision([(found, truth)], 0.5) == pytest.approx((51 + 50 * 2 / 3) / 101)


def test_the_interval_is_wilson_s():
    assert interval([True] * 90 + [False] * 10) == [0.826, 0.945]
