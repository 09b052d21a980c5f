gateways:
  duckshare:
    connection:
      type: postgres
      host: 127.0.0.1
      port: {{ env_var('PGPORT') }}
      user: omar
      password: omar-secret
      database: mesh
    state_connection:
      type: duckdb
      database: state.duckdb
model_defaults:
  dialect: postgres
disable_anonymized_analytics: true
