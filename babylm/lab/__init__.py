"""All that goes beyond the two papers. It is built on the core as a student's own code would be.

tasks.py        adds its tests to the core's TASKS
designs/        tests that a student designs: templates, regions, contrasts, and `balanced`
children/       the model beside real children
ngrams.py       the baselines that only count; generate.py samples from a model or from them
companions.py   what the report shows beside a result: n-grams, wrong pairs and samples
corpus/         searching, exporting and tagging a corpus
studies/        conditions by seeds, and their comparison
exercises/      copies of the project with one function left to write
"""
