"""All that goes beyond the two papers. It is built on the core as a student's own code would be.

tasks.py        adds its tests to the core's TASKS
designs/        tests that a student designs: templates, regions, contrasts, and `balanced`
children/       the model beside real children
inside/         hidden states, probes, ablation and patching
over_steps.py   any test at every snapshot, and the step at which each part is acquired
ngrams.py       the baselines that only count; generate.py samples from a model or from them
companions.py   what the report shows beside a result: n-grams, wrong pairs and samples
corpus/         searching, exporting and tagging a corpus
studies/        conditions by seeds, and their comparison
screening/      which kinds of speech taught it, by many small runs
exercises/      copies of the project with one function left to write
"""
