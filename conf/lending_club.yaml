# Lending Club loans. Only what was known when a loan was issued is a feature.
name: lending_club
input:
  path: data/lending_club_2007_2011.csv.gz
  profile: lending_club
output:
  path: out/lending_club
