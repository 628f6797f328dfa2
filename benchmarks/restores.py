"""On every game, play from a restored state equals play from reset: rewards, episode ends, lives and RAM.

One emulator plays randomly and is never restored. A second replays the last steps from a restored state at
every reward, life change and episode end, and every CHECK_INTERVAL steps. A game stops after MIN_STEPS steps
and REWARD_COUNT rewards, or after the maximum. Arguments: the maximum steps for each game, then game names.
"""

import random
import sys
from collections import deque

from gxstore.simulators.atari import Atari
from gxstore.simulators.games import list_single_player_games

MAX_STEPS = int(sys.argv[1]) if len(sys.argv) > 1 else 6000
MIN_STEPS = 400
REWARD_COUNT = 3
CHECK_INTERVAL = 25
REPLAY_LENGTHS = (1, 6)
FRAME_SKIP = 4


def observe_step(atari, action):
    return atari.step(action), atari.lives(), atari.ram().tobytes()


def check_game(game):
    """Return (whether every restore matched, steps played, non-zero rewards seen)."""
    reference = Atari(game, FRAME_SKIP, 400_000)
    restored = Atari(game, FRAME_SKIP, 400_000)
    reference.reset()
    start_state = reference.clone()
    generator = random.Random(0)
    history = deque(maxlen=max(REPLAY_LENGTHS))
    action = 0
    reward_count = 0
    for step in range(1, MAX_STEPS + 1):
        if generator.random() < 0.15:
            action = generator.randrange(len(reference.actions))
        state = reference.clone()
        previous_lives = reference.lives()
        observation = observe_step(reference, action)
        history.append((state, action, observation))
        (reward, terminated, truncated), lives, _ = observation
        reward_count += reward != 0
        if reward or terminated or truncated or lives != previous_lives or step % CHECK_INTERVAL == 0:
            for length in REPLAY_LENGTHS:
                segment = list(history)[-length:]
                restored.restore(start_state)  # Overwrite whatever the serialised state omits.
                restored.restore(segment[0][0])
                if any(observe_step(restored, taken) != expected for _, taken, expected in segment):
                    return False, step, reward_count
        if step >= MIN_STEPS and reward_count >= REWARD_COUNT:
            break
        if terminated or truncated:
            reference.reset()
            history.clear()
    return True, step, reward_count


games = sys.argv[2:] or list_single_player_games()
failed_games = []
unrewarded_games = []
for game in games:
    matches, step_count, reward_count = check_game(game)
    print(f"{game}: {'ok' if matches else 'DIFFERS'}, {step_count} steps, {reward_count} rewards", flush=True)
    if not matches:
        failed_games.append(game)
    if not reward_count:
        unrewarded_games.append(game)
print(f"{len(games) - len(failed_games)} of {len(games)} games restore exactly", *failed_games)
print(f"{len(unrewarded_games)} gave no reward:", *unrewarded_games)
sys.exit(bool(failed_games))
