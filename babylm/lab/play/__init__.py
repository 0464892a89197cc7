"""`python -m babylm play`: one page on which anyone can try a model at every age.

loaded_run.py   a run's models at all its ages, with what each had heard
panels.py       a function for each panel of the page, from what was typed to what is shown
word_table.py   the first panel again, for a notebook: `model.show(text)`
server.py       the web server, which only this computer can reach
index.html      the page, with play.css and play.js. It draws numbers, and computes none.
"""
