models:
  - name: people
    description: One row for each person.
    columns:
      - name: id
        description: The person's number.
        data_tests: [unique]
      - name: tenant_id
        data_tests: [not_null]
      - name: id_number
        description: "The number on the person's ID card. #secret"
