"""The model test: random jobs and histories, checked against a plain model of the manual.

case.py     what a case is made of, and its form as a script
draw.py     draws a case from a seed
source.py   the model of the source and its open transactions
model.py    what any job owes its target; keyed.py and unkeyed.py say what the target must hold
execute.py  plays a case on real servers, with the SQL of tables.py, and asks the model
servers.py  the databases that cases are played on, and the blows that runs are dealt
shrink.py   cuts a failing case down, and report.py prints it
mirror.py   draws, plays and judges mirrors of several tables
outbox.py   does the same for queues
"""
