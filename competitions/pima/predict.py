"""Write a saved run's submission: python -m competitions.pima.predict --help"""

from outfold import script

if __name__ == "__main__":
    script(__file__)
