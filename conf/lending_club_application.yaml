# Trains on Lending Club loans to score applicants, who have no grade, rate, instalment or issue
# date yet. Zip code and state are left out. Score with: fraud-spark score CONF --input applicants.csv
name: lending_club_application
input:
  path: data/lending_club_2007_2011.csv.gz
  profile: lending_club_application
output:
  path: out/lending_club_application
