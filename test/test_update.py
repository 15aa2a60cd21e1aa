import pytest
import torch
from paper_equations import Reference, act, separate
from torch.testing import assert_close

from temd3_ros.agent import networks
from temd3_ros.agent.hardware import choose_device, choose_precision
from temd3_ros.agent.rules import choose, three_value
from temd3_ros.agent.update import Batch, Temd3
from temd3_ros.core.errors import Temd3Error
from temd3_ros.core.settings import resolve_settings

ROWS, INPUTS, ACTIONS = 24, 7, 3
needs_cuda = pytest.mark.skipif(not torch.cuda.is_available(), reason="there is no CUDA device")


def make_agent(precision=torch.float32, device="cpu", **choices):
    settings = resolve_settings({"preset": "paper", "hidden": [20, 12], "tau": 0.3} | choices)
    agent = Temd3(settings, INPUTS, ACTIONS, torch.device(device), precision)
    # Outputs start near zero, where a wrong choice or a missing clip would not show.
    for ensemble in (agent.actors, agent.critics, agent.target_actors, agent.target_critics):
        ensemble.exact.layers[-1].weight.mul_(200)
    for critics in (agent.critics, agent.target_critics):  # level on average, so that each actor wins some rows
        critics.exact.layers[-1].bias.sub_(critics.exact(torch.cat(make_batch(0)[:2], 1).to(device)).mean(1, True))
    agent.refresh()
    return agent, settings


def make_batch(seed):
    generator = torch.Generator().manual_seed(seed)
    inputs, action, reward, ended, after, weight = (
        torch.rand(ROWS, size, generator=generator) for size in (INPUTS, ACTIONS, 1, 1, INPUTS, 1)
    )
    return Batch(4 * inputs - 2, 2 * action - 1, -reward, (ended < 0.2).float(), 4 * after - 2, weight + 0.5)


def by_member(layers):
    return [[part for w, b in layers for part in (w[k], b[k, 0])] for k in range(len(layers[0].weight))]


@pytest.mark.parametrize(
    "choices",
    [{"preset": name} for name in ("paper", "td3", "ddpg", "temd2", "md2")]
    + [
        {"target": "mean", "delay": 3},
        {"action_penalty": 0.5, "layer_norm": False, "hidden": [9, 8, 7], "smoothing": 1},
    ],
    ids=str,
)
def test_the_fast_update_equals_the_papers_equations(choices):
    agent, settings = make_agent(**choices)
    reference = Reference(agent, settings)
    for step in range(1, 7):
        batch = make_batch(step)
        reference.update(batch, torch.empty(ROWS, ACTIONS).normal_(generator=torch.Generator().manual_seed(step)))
        agent.generator.manual_seed(step)
        assert_close(agent.target(batch), reference.targets, atol=1e-4, rtol=1e-4)
        agent.generator.manual_seed(step)
        errors = agent.update(batch)

        assert (batch.weight * errors**2).mean((1, 2)).tolist() == pytest.approx(reference.critic_losses, rel=1e-4)
        assert_close(by_member(agent.critic_adam.gradients), reference.critic_gradients, atol=1e-4, rtol=1e-3)
        if step % settings.delay == 0:
            assert (-agent.actor_values.mean((1, 2))).tolist() == pytest.approx(reference.actor_losses, abs=1e-4)
            assert_close(by_member(agent.actor_adam.gradients), reference.actor_gradients, atol=1e-4, rtol=1e-3)
        for name in ("actors", "critics", "target_actors", "target_critics"):
            theirs = [[parameter.data for parameter in net.parameters()] for net in getattr(reference, name)]
            assert_close(by_member(getattr(agent, name).exact.layers), theirs, atol=2e-5, rtol=1e-4)


def test_critics_move_at_every_update_and_the_rest_at_every_second():
    agent, _ = make_agent()
    for step, expected in enumerate([{"critics"}, {"critics", "actors", "target_actors", "target_critics"}] * 2):
        names = ("actors", "critics", "target_actors", "target_critics")
        before = {name: getattr(agent, name).values.clone() for name in names}
        agent.update(make_batch(step))
        assert {name for name in names if not torch.equal(before[name], getattr(agent, name).values)} == expected


def test_acting_follows_equation_8_and_uses_both_actors():
    agent, _ = make_agent(seed=1)
    states = make_batch(0).inputs
    actions, _, first_won = choose(agent.actors.exact, agent.critics.exact.first(2), states)
    actors, critics = separate(agent.actors.exact), separate(agent.critics.exact)
    assert_close(actions, torch.stack([act(actors, critics, state) for state in states]))
    assert 0 < first_won.sum() < ROWS


def test_the_three_value_target_weighs_the_median_four_times():
    assert three_value(torch.tensor([[6.0, -1.0], [0.0, -7.0], [12.0, 11.0]])).tolist() == [6.0, 0.0]


def test_members_start_independent():
    first, second, third = make_agent()[0].critics.exact.layers[0].weight
    assert not torch.equal(first, second) and not torch.equal(second, third)


def test_smoothing_noise_differs_by_row_and_dimension_and_is_clipped():
    agent, _ = make_agent(smoothing=0.3, smoothing_clip=0.4)
    agent.target_actors.values.zero_()
    noise = agent.next_action(torch.zeros(4000, INPUTS))
    assert noise.abs().max() == pytest.approx(0.4)
    assert (noise.std(dim=0) > 0.2).all()
    assert (torch.corrcoef(noise.T) - torch.eye(ACTIONS)).abs().max() < 0.06


def test_falling_step_sizes_have_halved_after_that_many_updates():
    moves = []
    for halving in (0, 1000):
        agent, _ = make_agent(rate_halving=halving, smoothing=0)
        agent.updates = 999
        agent.critic_adam.steps.fill_(999)
        agent.actor_adam.steps.fill_(499)
        before = [agent.actors.values.clone(), agent.critics.values.clone()]
        agent.update(make_batch(0))
        moves.append(
            [(now.values - then).abs().max() for now, then in zip((agent.actors, agent.critics), before, strict=True)]
        )
    assert_close(torch.tensor(moves[1]), torch.tensor(moves[0]) / 2, atol=0, rtol=0.01)


def test_bounded_targets_stay_within_the_possible_returns():
    agent, _ = make_agent(bound_targets=True, gamma=0.9)
    agent.observe_rewards(torch.tensor([-1.0, -0.5]))
    batch = make_batch(0)._replace(terminated=torch.zeros(ROWS, 1))
    for bias, bound in ((100.0, 0.0), (-100.0, -10.0)):
        agent.target_critics.exact.layers[-1].bias.fill_(bias)
        assert_close(agent.target(batch), torch.full((ROWS, 1), bound))


@pytest.mark.parametrize(
    "precision, device", [(torch.bfloat16, "cpu"), pytest.param(torch.float32, "cuda", marks=needs_cuda)]
)
def test_other_hardware_gives_nearly_the_same_gradients(precision, device):
    plain, other = make_agent(smoothing=0)[0], make_agent(precision, device, smoothing=0)[0]
    for step in range(4):
        plain.update(make_batch(step))
        other.update(Batch(*(part.to(device) for part in make_batch(step))))
    assert other.critics.values.dtype == other.values.dtype == torch.float32
    assert torch.equal(other.critics.fast.layers[1].weight, other.critics.exact.layers[1].weight.to(precision))
    for name in ("actor_adam", "critic_adam"):
        ours, theirs = getattr(plain, name).moments[0], getattr(other, name).moments[0].cpu()
        assert torch.cosine_similarity(ours, theirs, dim=0) > 0.98


def test_large_products_take_another_library_and_give_the_same_gradients(monkeypatch):
    plain, other = make_agent(smoothing=0)[0], make_agent(smoothing=0)[0]
    for agent in (plain, other):
        for step in range(4):
            agent.update(make_batch(step))
        monkeypatch.setattr(networks, "_LARGE_PRODUCT", 0)
        monkeypatch.setattr(networks, "_ONEDNN_IS_QUICKER", torch.backends.mkldnn.is_available())
    assert_close(other.tensors(), plain.tensors(), atol=1e-5, rtol=1e-4)


@pytest.mark.parametrize("native, expected", [(True, torch.bfloat16), (False, torch.float32)])
def test_bfloat16_is_chosen_only_where_the_processor_has_it(monkeypatch, native, expected):
    assert isinstance(torch.cpu._is_avx512_bf16_supported(), bool)
    monkeypatch.setattr(torch.cpu, "_is_avx512_bf16_supported", lambda: native)
    assert choose_precision(resolve_settings({}), torch.device("cpu")) == expected


def test_auto_means_the_processor_even_beside_a_gpu(monkeypatch):
    monkeypatch.setattr(torch.cuda, "is_available", lambda: True)
    assert choose_device(resolve_settings({})).type == "cpu"
    assert choose_device(resolve_settings({"device": "cuda"})).type == "cuda"
    monkeypatch.setattr(torch.cuda, "is_available", lambda: False)
    with pytest.raises(Temd3Error, match="finds no CUDA device"):
        choose_device(resolve_settings({"device": "cuda"}))


def test_bfloat16_is_refused_with_cuda(refused):
    assert "with device=cuda use float32" in refused("train", "--set", "device=cuda", "precision=bfloat16")
