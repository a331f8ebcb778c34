"""The demo's machine voice."""

import os
import subprocess
import sys
import time

TWO_VOICES = """
from tahqiq.cli.demo.voice import MachineVoice

first = MachineVoice()
first.speak("one two three", "en-us", 140)
second = MachineVoice()
for voice in second, first:
    print(len(voice.speak("one two three", "en-us", 140)) / voice.sample_rate)
"""


def test_two_voices_speak_in_one_process_without_reading_freed_memory():
    # glibc then unmaps the table of phonemes when it is freed, and spoils smaller blocks.
    strict = {"MALLOC_MMAP_THRESHOLD_": "4096", "MALLOC_PERTURB_": "165"}
    spoken = subprocess.check_output([sys.executable, "-c", TWO_VOICES], env=os.environ | strict)
    seconds = [float(line) for line in spoken.split()]
    assert len(seconds) == 2
    assert all(1 < each < 3 for each in seconds)


def test_a_breathy_voice_sounds_the_same_in_every_run():
    code = f"{TWO_VOICES}print(abs(first.speak('one', 'en+f3', 140)).sum())"
    first = subprocess.check_output([sys.executable, "-c", code])
    time.sleep(1)  # The library would seed its noise with the second.
    assert subprocess.check_output([sys.executable, "-c", code]) == first
