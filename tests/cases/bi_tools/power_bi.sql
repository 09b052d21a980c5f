-- How Npgsql loads types, and how Power BI's navigator reads the catalog.

/* types */ SELECT t.typname, CASE WHEN r.proname = 'array_recv' THEN 'a' ELSE t.typtype END AS type, CASE WHEN r.proname = 'array_recv' THEN t.typelem WHEN t.typtype = 'r' THEN rngsubtype ELSE 0 END, CASE WHEN r.proname IN ('array_recv', 'oidvectorrecv') THEN 3 ELSE 0 END AS ord FROM pg_type t JOIN pg_proc r ON r.oid = t.typreceive LEFT OUTER JOIN pg_class c ON c.oid = t.typrelid LEFT OUTER JOIN pg_range ON rngtypid = t.oid WHERE t.typname IN ('int4', '_int4', 'numeric', 'tsrange', 'record', 'void', 'oidvector', 'size', 'jsonb') ORDER BY ord, 1
--> [('int4', 'b', 0, 0), ('jsonb', 'b', 0, 0), ('numeric', 'b', 0, 0), ('record', 'p', 0, 0), ('size', 'e', 0, 0), ('tsrange', 'r', 1114, 0), ('void', 'p', 0, 0), ('_int4', 'a', 23, 3), ('oidvector', 'b', 0, 3)]

SELECT t.typname, t.typnotnull, e.typname FROM (SELECT y.oid, typname, typnotnull, CASE WHEN p.proname = 'array_recv' THEN 'a' ELSE y.typtype END AS typtype, CASE WHEN p.proname = 'array_recv' THEN y.typelem WHEN y.typtype = 'm' THEN (SELECT rngtypid FROM pg_range WHERE rngmultitypid = y.oid) END AS inner_oid FROM pg_type y LEFT JOIN pg_proc p ON p.oid = y.typreceive) t LEFT JOIN pg_type e ON e.oid = inner_oid WHERE t.typname IN ('_text', 'int4multirange', 'uuid') ORDER BY CASE WHEN t.typtype = 'b' THEN 0 WHEN t.typtype = 'm' THEN 2 ELSE 5 END
--> [('uuid', False, None), ('int4multirange', False, 'int4range'), ('_text', False, 'text')]

SELECT count(*) FROM pg_type t WHERE (typelem <> 0 AND NOT EXISTS (SELECT 1 FROM pg_type e WHERE e.oid = t.typelem)) OR (typtype = 'r' AND oid NOT IN (SELECT rngtypid FROM pg_range)) OR (typtype = 'm' AND oid NOT IN (SELECT rngmultitypid FROM pg_range)) OR (typtype = 'd' AND typbasetype = 0)
--> [(0)]

SELECT enumlabel FROM (SELECT pg_type.oid, enumlabel FROM pg_enum JOIN pg_type ON pg_type.oid = enumtypid ORDER BY oid, enumsortorder) AS labels
--> [('small'), ('large')]

SELECT count(*) FROM pg_type t JOIN pg_class c ON c.oid = t.typrelid JOIN pg_attribute a ON a.attrelid = t.typrelid WHERE t.typtype = 'c' AND c.relkind = 'c' AND attnum > 0 AND NOT attisdropped
--> [(0)]

select character_set_name from INFORMATION_SCHEMA.character_sets
--> [('UTF8')]

select TABLE_SCHEMA, TABLE_NAME from INFORMATION_SCHEMA.tables where TABLE_SCHEMA not in ('information_schema', 'pg_catalog') order by TABLE_SCHEMA, TABLE_NAME
--> [('main', 'products'), ('main', 'reviews'), ('main', 'sales')]

select COLUMN_NAME, IS_NULLABLE, case when (data_type like '%unsigned%') then DATA_TYPE || ' unsigned' else DATA_TYPE end as DATA_TYPE from INFORMATION_SCHEMA.columns where TABLE_NAME = 'sales' and COLUMN_NAME <> 'doc' order by ORDINAL_POSITION
--> [('id', 'YES', 'integer'), ('region', 'YES', 'text'), ('quantity', 'YES', 'integer'), ('cents', 'YES', 'bigint'), ('amount', 'YES', 'numeric'), ('weight', 'YES', 'double precision'), ('sold', 'YES', 'date'), ('placed', 'YES', 'timestamp without time zone'), ('shipped', 'YES', 'timestamp with time zone'), ('wait', 'YES', 'interval'), ('paid', 'YES', 'boolean'), ('note', 'YES', 'text'), ('tags', 'YES', 'ARRAY')]

select p.TABLE_NAME, p.COLUMN_NAME, f.TABLE_NAME, f.COLUMN_NAME, f.ORDINAL_POSITION from (select distinct constraint_schema, constraint_name, unique_constraint_name from INFORMATION_SCHEMA.REFERENTIAL_CONSTRAINTS) r inner join INFORMATION_SCHEMA.KEY_COLUMN_USAGE f on f.CONSTRAINT_NAME = r.CONSTRAINT_NAME inner join INFORMATION_SCHEMA.KEY_COLUMN_USAGE p on p.CONSTRAINT_NAME = r.UNIQUE_CONSTRAINT_NAME and p.ORDINAL_POSITION = f.ORDINAL_POSITION
--> [('products', 'id', 'reviews', 'product_id', 1)]

select k.COLUMN_NAME, case when c.CONSTRAINT_TYPE = 'PRIMARY KEY' then 'Y' else 'N' end from INFORMATION_SCHEMA.table_constraints c inner join INFORMATION_SCHEMA.key_column_usage k on c.CONSTRAINT_NAME = k.CONSTRAINT_NAME and c.TABLE_NAME = k.TABLE_NAME where c.TABLE_NAME = 'products' and c.CONSTRAINT_TYPE in ('PRIMARY KEY', 'UNIQUE') order by 1
--> [('id', 'Y'), ('name', 'N')]

select "_"."region", sum(cast("_"."cents" as decimal)) as "a0", count(distinct("_"."paid")) + max(case when "_"."paid" is null then 1 else 0 end) from (select "$Table"."region", "cents", "paid" from "main"."sales" "$Table") "_" group by "_"."region" limit 1000001
--> [('EU', 3001, 3)]
