server:
  # The gateway offers neither logging nor subscriptions to resources.
  - logging-set-level
  - tools-call-with-logging
  - resources-subscribe
  - resources-unsubscribe
client:
  # Extensions in which the client signs a JWT, or trades in a token of an identity provider.
  - auth/client-credentials-jwt
  - auth/cross-app-access-complete-flow
