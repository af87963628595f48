"""Reference values solve the Bellman equation of a table that the test itself edits."""

import pickle
import random
import threading

import gymnasium
import numpy as np
import pytest
from gymnasium import wrappers
from gymnasium.envs.toy_text import FrozenLakeEnv
from numpy.testing import assert_allclose

from td0lib import Problem, ProblemError
from td0lib.model.readers import gymnasium_env

GAMMA = 0.9
HOLES = (5, 7, 11, 12)


def make_lake(**options):
    return gymnasium.make("FrozenLake-v1", **options)


def read_problem(env, **options):
    return Problem.from_gymnasium(env, gamma=GAMMA, **options)


def solve_uniform_policy(table, get_reward):
    P = np.zeros((len(table), len(table)))
    rewards = np.zeros(len(table))
    for state, actions in table.items():
        for action, outcomes in actions.items():
            for probability, next_state, reward, terminated in outcomes:
                weight = probability / len(actions)
                rewards[state] += weight * get_reward(state, action, next_state, reward)
                if not terminated:
                    P[state, next_state] += weight
    return np.linalg.solve(np.eye(len(table)) - GAMMA * P, rewards)


class HoleRewardWrapper(gymnasium.RewardWrapper):
    def reward(self, reward):
        return -1 if self.unwrapped.s in HOLES else reward


class HolePenaltyMixin:
    def step(self, action):
        state, reward, *flags_and_info = super().step(action)
        return state, -1 if state in HOLES else reward, *flags_and_info


class HoleStepWrapper(HolePenaltyMixin, gymnasium.Wrapper):
    pass


class HoleSubclass(HolePenaltyMixin, FrozenLakeEnv):
    pass


class HoleTimeLimit(HolePenaltyMixin, wrappers.TimeLimit):
    pass


class StepEditor(gymnasium.Wrapper):
    """Passes each step's result, as a list, to `edit`, with the states visited so far."""

    def __init__(self, env, edit):
        super().__init__(env)
        self.edit = edit
        self.history = []

    def reset(self, **options):
        self.history = []
        return super().reset(**options)

    def step(self, action):
        self.history.append(self.unwrapped.s)
        state, reward, terminated, truncated, info = super().step(action)
        result = {"state": state, "reward": reward, "ended": terminated, "truncated": truncated}
        result |= self.edit(self, state, reward)
        return *result.values(), info


class FixedStartWrapper(gymnasium.Wrapper):
    def reset(self, **options):
        _, info = super().reset(**options)
        self.unwrapped.s = 14
        return 14, info


class RandomStartSubclass(FrozenLakeEnv):
    def reset(self, **options):
        _, info = super().reset(**options)
        self.s = int(self.np_random.integers(2))
        return self.s, info


class ChangingMapSubclass(FrozenLakeEnv):
    def reset(self, **options):
        self.P = FrozenLakeEnv(success_rate=0.34).P
        return super().reset(**options)


class WindSubclass(FrozenLakeEnv):
    def step(self, action):
        return super().step(0 if self.np_random.random() < 1e-6 else action)


class TableOnlyEnv(gymnasium.Env):
    def __init__(self):
        self.P = {
            0: {0: [(0.5, 0, 1.0, False), (0.5, 1, 0.0, False)]},
            1: {0: [(1.0, 0, 2.0, False)]},
        }


class CustomEnv(TableOnlyEnv):
    """Implements its table without reading it, and has no attribute `s`."""

    def __init__(self, stay_probability=0.5, return_reward=2.0):
        super().__init__()
        self.stay_probability = stay_probability
        self.return_reward = return_reward

    def reset(self, **options):
        self.position = 1
        return self.position, {}

    def step(self, action):
        if self.position == 1:
            self.position = 0
            return 0, self.return_reward, False, False, {}
        self.position = int(self.np_random.random() >= self.stay_probability)
        return self.position, 1.0 - self.position, False, False, {}


def test_frozen_lake_has_eleven_recurrent_states_and_notes_the_time_limit():
    problem = Problem.from_gymnasium(make_lake(), None, None, 0.99)
    assert np.count_nonzero(problem.nu) == 11
    assert problem.name == "FrozenLake-v1"
    assert "TimeLimit" in problem.notes[0]
    assert_allclose(np.bincount(problem.state, problem.prob, 16), problem.nu)


def test_cliff_walking_terminates_at_the_goal():
    policy = np.ones(48, int)
    policy[36] = 0
    policy[35] = 2
    problem = Problem.from_gymnasium("CliffWalking-v1", policy, None, GAMMA)
    assert problem.values[36] == pytest.approx(-(1 - GAMMA**13) / (1 - GAMMA))


def test_reward_wrappers_apply_from_the_innermost_outwards():
    shifted = wrappers.TransformReward(make_lake(), lambda reward: reward + 1)
    doubled = wrappers.TransformReward(shifted, lambda reward: 2 * reward)
    assert set(read_problem(doubled).reward) == {2, 4}
    assert set(read_problem(wrappers.ClipReward(doubled, 0, 3)).reward) == {2, 3}


def make_closure_over_environment():
    env = make_lake()
    return wrappers.TransformReward(env, lambda reward: reward - (env.unwrapped.s in HOLES))


HOLE_PENALTIES = {
    "closure": make_closure_over_environment,
    "reward wrapper": lambda: HoleRewardWrapper(make_lake()),
    "wrapper step": lambda: HoleStepWrapper(make_lake()),
    "subclass step": HoleSubclass,
    "time limit subclass": lambda: HoleTimeLimit(FrozenLakeEnv(), 50),
    "around autoreset": lambda: HoleStepWrapper(wrappers.Autoreset(make_lake())),
    "around statistics": lambda: HoleStepWrapper(wrappers.RecordEpisodeStatistics(make_lake())),
    "one-hot": lambda: wrappers.FlattenObservation(HoleSubclass()),
    "human rendering": lambda: HoleSubclass(render_mode="human"),
}


@pytest.mark.parametrize("name", HOLE_PENALTIES)
def test_state_dependent_reward_gives_the_true_value(name):
    expected = solve_uniform_policy(
        FrozenLakeEnv().P,
        lambda state, action, next_state, reward: -1 if next_state in HOLES else reward,
    )
    value = read_problem(HOLE_PENALTIES[name]()).values[0]
    assert value == pytest.approx(expected[0])
    assert value == pytest.approx(-0.5539, abs=5e-5)


def test_custom_time_limit_is_noted():
    assert "time limit" in read_problem(HoleTimeLimit(FrozenLakeEnv(), 50)).notes[0]


def test_reward_may_depend_on_the_previous_state():
    env = StepEditor(
        gymnasium.make("Taxi-v4", is_rainy=True),
        lambda wrapper, state, reward: {"reward": reward + wrapper.history[-1] / 500},
    )
    expected = solve_uniform_policy(
        env.unwrapped.P, lambda state, action, next_state, reward: reward + state / 500
    )
    problem = read_problem(env)
    assert problem.start @ problem.values == pytest.approx(problem.start @ expected)


def transform_lake_reward(function):
    return wrappers.TransformReward(make_lake(), function)


def make_nested_closure():
    env = make_lake()

    def is_in_hole():
        return env.unwrapped.s in HOLES

    return wrappers.TransformReward(env, lambda reward: reward - is_in_hole())


def make_patched_instance():
    env = FrozenLakeEnv()
    original_step = env.step
    env.step = lambda action: original_step(0)
    return env


def make_uncopyable_wrapper():
    env = HoleStepWrapper(make_lake())
    env.lock = threading.Lock()
    return env


def transform_lake_observation(function):
    return wrappers.TransformObservation(make_lake(), function, None)


def edit_lake_steps(edit):
    return StepEditor(make_lake(), edit)


RNG = np.random.default_rng(0)
REJECTED = [
    (lambda: transform_lake_reward(lambda r: r + RNG.normal()), "TransformReward .*random"),
    (lambda: transform_lake_reward(lambda r: r + (RNG.random() < 1e-9)), "TransformReward draws"),
    (lambda: transform_lake_reward(lambda r: r + (np.random.rand() < 1e-9)), "Reward draws"),
    (lambda: transform_lake_reward(lambda r: r + (random.random() < 1e-9)), "Reward draws"),
    (lambda: transform_lake_reward(lambda r: 1 / r), "TransformReward .*ZeroDivisionError"),
    (lambda: transform_lake_reward(lambda r: np.nan), "TransformReward .*reward=nan"),
    (lambda: wrappers.NormalizeReward(make_lake()), "NormalizeReward .*earlier steps"),
    (lambda: HoleStepWrapper(wrappers.RepeatAction(make_lake(), 2)), "RepeatAction does not"),
    (lambda: wrappers.StickyAction(make_lake(), 0.1), "StickyAction changes actions"),
    (lambda: wrappers.TransformAction(make_lake(), lambda a: 0, None), "changes actions"),
    (lambda: transform_lake_observation(lambda s: 15 - s), "TransformObservation .*Phi"),
    (lambda: transform_lake_observation(lambda s: np.eye(4)[s // 4]), "several states"),
    (lambda: wrappers.TimeAwareObservation(make_lake()), "TimeAwareObservation .*different"),
    (lambda: wrappers.FrameStackObservation(make_lake(), 2), "FrameStackObservation"),
    (lambda: wrappers.DelayObservation(make_lake(), 1), "DelayObservation"),
    (lambda: edit_lake_steps(lambda w, s, r: {"ended": s == 15}), "StepEditor does not follow"),
    (lambda: edit_lake_steps(lambda w, s, r: {"truncated": s == 14}), "StepEditor truncates"),
    (lambda: edit_lake_steps(lambda w, s, r: {"reward": len(w.history) > 90}), "earlier steps"),
    (lambda: edit_lake_steps(lambda w, s, r: {"reward": r * (3 in w.history)}), "earlier steps"),
    (lambda: FixedStartWrapper(make_lake()), "FixedStartWrapper started in state 14"),
    (RandomStartSubclass, "RandomStartSubclass .*initial_state_distrib"),
    (ChangingMapSubclass, "ChangingMapSubclass modifies"),
    (WindSubclass, "WindSubclass draws"),
    (lambda: CustomEnv(stay_probability=0.6), "CustomEnv gave .* trials"),
    (lambda: CustomEnv(return_reward=3.0), "CustomEnv does not follow"),
    (make_nested_closure, "TransformReward .*closure"),
    (make_patched_instance, "FrozenLakeEnv does not follow"),
    (make_uncopyable_wrapper, "HoleStepWrapper .*lock"),
    (lambda: gymnasium.make("Taxi-v4", fickle_passenger=True), "fickle_passenger=False"),
    (lambda: "CartPole-v1", "CartPoleEnv .*env.unwrapped.P"),
    (lambda: "FrozenLak-v1", "FrozenLake"),
]


@pytest.mark.parametrize(("make_env", "message"), REJECTED, ids=range(len(REJECTED)))
def test_unsupported_environment_is_rejected_by_name(make_env, message):
    with pytest.raises(ProblemError, match=message):
        read_problem(make_env())


def test_custom_reset_is_accepted_when_the_start_is_declared_or_replaced():
    env = FixedStartWrapper(make_lake())
    gymnasium_env.read_gymnasium_env(env, None, check_start=False)
    env.unwrapped.initial_state_distrib = np.eye(16)[14]
    assert read_problem(env).start[14] == 1


@pytest.mark.parametrize("env_class", [TableOnlyEnv, CustomEnv])
def test_custom_environment_is_read_with_and_without_a_wrapper(env_class):
    env = env_class()
    expected = solve_uniform_policy(env.P, lambda state, action, next_state, reward: reward)
    assert_allclose(read_problem(env).values, expected)
    doubled = wrappers.TransformReward(env, lambda reward: 2 * reward)
    assert_allclose(read_problem(doubled).values, 2 * expected)


def test_custom_environment_starts_where_reset_does():
    problem = read_problem(CustomEnv())
    assert_allclose(problem.start, [0, 1])
    assert "sampled steps" in problem.notes[0]


@pytest.mark.parametrize("table", [{}, {0: {0: [(1.0, 0, 0.0)]}}, {1: {0: [(1.0, 1, 0, 0)]}}, 3])
def test_malformed_table_is_rejected(table):
    env = TableOnlyEnv()
    env.P = table
    with pytest.raises(ProblemError, match="numbered"):
        read_problem(env)


def test_edits_to_the_table_are_read():
    env = HoleStepWrapper(make_lake())
    env.unwrapped.P[0] = {action: [(1.0, 15, 7.0, True)] for action in range(4)}
    assert read_problem(env).values[0] == pytest.approx(7)


def test_reading_leaves_the_environment_and_generators_unchanged():
    env = HoleStepWrapper(make_lake())
    env.reset(seed=3)
    env.step(1)
    noisy = wrappers.TransformReward(
        env, lambda r: RNG.normal() + np.random.rand() + random.random()
    )

    def take_snapshot():
        states = [RNG.bit_generator.state, np.random.get_state(), random.getstate()]
        return pickle.dumps([vars(env.unwrapped), env.env._elapsed_steps, states])

    before = take_snapshot()
    read_problem(env)
    with pytest.raises(ProblemError):
        read_problem(noisy)
    assert take_snapshot() == before
