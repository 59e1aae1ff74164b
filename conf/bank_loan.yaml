# Kaggle's bank loans, by Zaur Begiev. The profile repairs credit scores that are ten times too large
# and leaves out the loan amount, whose placeholder 99999999 occurs in repaid loans only.
name: bank_loan
input:
  path: data/bank_loan_labelled.csv
  profile: bank_loan
output:
  path: out/bank_loan
