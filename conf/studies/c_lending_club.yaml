# Study C: defaults and anomalies among Lending Club loans. The rules are learned
# from training rows and applied without the loan's status.
name: study_c
input:
  path: data/lending_club_2007_2011.csv.gz
  profile: lending_club
columns:
  derived:
    monthly_income: annual_inc / 12
    delinquencies: least(delinq_2yrs, 3)
  exclude: [annual_inc, delinq_2yrs]
models:
  instalment: {kind: rules, params: {thresholds: {high: {installment: above}}}}
  instalment_and_income:
    kind: rules
    params: {thresholds: {stretched: {installment: above, monthly_income: below}}}
  income: {kind: rules, params: {thresholds: {income: {monthly_income: learn}}}}
  residual:
    kind: regression_residual
    params: {target: installment, predictors: [monthly_income]}
  kmeans: {kind: kmeans_distance}
  logistic:
    kind: logistic_regression
    steps: &preparation [{kind: correlation_filter}, {kind: boruta}, {kind: pmm_impute}]
  perceptron: {kind: mlp, steps: *preparation}
  svm: {kind: linear_svm, steps: *preparation}
  forest: {kind: random_forest, steps: *preparation}
  bayesian_network: {kind: bayesian_network}
output:
  path: out/study_c
