root: true
extends: eslint:recommended
env: {browser: true, es6: true}
parserOptions: {ecmaVersion: 2020, sourceType: module}
globals: {Dygraph: readonly}
rules:
  curly: [error, multi-line]
  eqeqeq: error
  indent: [error, 2, {CallExpression: {arguments: off}, ArrayExpression: off, flatTernaryExpressions: true}]
  max-len: [error, 120]
  max-lines-per-function: [error, 90]
  no-eval: error
  no-implied-eval: error
  no-shadow: error
  no-var: error
  prefer-const: error
  quotes: [error, single, avoid-escape]
  semi: error
  # Names come from outside, and must stay text.
  no-restricted-properties: [error, {property: innerHTML}, {property: outerHTML}, {property: insertAdjacentHTML}]
