"""Everything that goes beyond the two papers. It uses the core as a student's own code would.

tasks.py           adds the lab's tests to the core's TASKS
play/              the page on which anyone can try a model at every age
export/            a model as a folder that other people's tools load
designs/           tests that you design: templates, regions, contrasts, and the suite `balanced`
acquisition.py     the model beside children, with wordbank.py, morphemes.py and child_speech.py
recording.py       your own recording beside the corpus's, as read_recording.py reads it
layers.py          the vectors inside the model, which probe.py, ablate.py and patch.py study
over_steps.py      any test at every snapshot, and the step at which each part is acquired
ngrams.py          baselines that only count; generate.py samples from them or from a model
report_extras.py   what the report shows beside a result: n-grams, wrong pairs and samples
corpus_tools.py    searching, exporting and tagging a corpus
studies/           training conditions on several seeds, and comparing them
screening.py       finding which kinds of speech taught a construction
findings.py        setting a paper's findings beside our measurements
exercises.py       copies of the project with one function left to write
"""
