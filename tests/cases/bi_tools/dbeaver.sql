-- The relations and functions behind DBeaver's navigator.

SELECT current_schema(), session_user = current_user, (SELECT setting FROM pg_catalog.pg_settings WHERE name = 'standard_conforming_strings')
--> [('main', True, 'on')]

SELECT count(*) FROM (SELECT n.oid, n.*, d.description FROM pg_catalog.pg_namespace n LEFT OUTER JOIN pg_catalog.pg_description d ON d.objoid = n.oid AND d.objsubid = 0 AND d.classoid = 'pg_namespace'::regclass WHERE nspname = 'main' ORDER BY nspname) AS s
--> [(1)]

SELECT datallowconn, datistemplate, pg_encoding_to_char(encoding) FROM pg_catalog.pg_database db WHERE datname = current_database()
--> [(True, False, 'UTF8')]

SELECT string_agg(word, ',' ORDER BY word) FROM pg_catalog.pg_get_keywords() WHERE word <> ALL ('{abort,access}'::text[]) AND word < 'ad'
--> [('absolute,action')]

SELECT relname, description, pg_catalog.pg_get_expr(c.relpartbound, c.oid), pg_catalog.pg_get_partkeydef(c.oid), relispartition, relpersistence FROM pg_catalog.pg_class c LEFT OUTER JOIN pg_catalog.pg_description d ON d.objoid = c.oid AND d.objsubid = 0 WHERE c.relnamespace = 'main'::regnamespace AND c.relkind NOT IN ('i', 'I', 'c') ORDER BY 1
--> [('products', 'For sale', None, None, False, 'p'), ('reviews', None, None, None, False, 'p'), ('sales', None, None, None, False, 'p')]

SELECT a.attname, pg_catalog.pg_get_expr(ad.adbin, ad.adrelid, true), dep.objid FROM pg_catalog.pg_attribute a LEFT OUTER JOIN pg_catalog.pg_attrdef ad ON (a.attrelid = ad.adrelid AND a.attnum = ad.adnum) LEFT OUTER JOIN pg_depend dep ON dep.refobjid = a.attrelid AND dep.deptype = 'i' AND dep.refobjsubid = a.attnum AND dep.classid = dep.refclassid WHERE NOT a.attisdropped AND a.attrelid = 'reviews'::regclass AND attnum > 0 ORDER BY a.attnum
--> [('id', None, None), ('product_id', None, None), ('stars', '3', None)]

SELECT contype, conkey, confkey, t.relname, rt.relnamespace = t.relnamespace FROM pg_catalog.pg_constraint c JOIN pg_catalog.pg_class t ON t.oid = c.conrelid LEFT OUTER JOIN pg_catalog.pg_class rt ON rt.oid = c.confrelid WHERE t.relname = 'reviews' ORDER BY 1
--> [('f', [2], [1], 'reviews', True), ('p', [1], None, 'reviews', None)]

SELECT i.indkey AS keys, i.indisunique, pg_catalog.pg_get_expr(i.indexprs, i.indrelid, true) AS expr, pg_catalog.pg_relation_size(i.indexrelid) < 0 IS TRUE, pg_catalog.pg_stat_get_numscans(i.indexrelid) < 0 IS TRUE FROM pg_catalog.pg_index i WHERE i.indrelid = 'reviews'::regclass ORDER BY 2
--> [('3', False, None, False, False), ('1', True, None, False, False)]

SELECT t.typname, c.relkind, format_type(nullif(t.typbasetype, 0), t.typtypmod), n.nspname = ANY(current_schemas(true)) FROM pg_catalog.pg_type t JOIN pg_catalog.pg_namespace n ON n.oid = t.typnamespace LEFT OUTER JOIN pg_catalog.pg_class c ON c.oid = t.typrelid WHERE t.oid IN (1034, 23) OR typname = 'size' ORDER BY 1
--> [('_aclitem', None, None, True), ('int4', None, None, True), ('size', None, None, True)]

SELECT (SELECT count(*) FROM pg_catalog.pg_extension e WHERE extnamespace = 'main'::regnamespace), (SELECT count(*) FROM pg_catalog.pg_collation WHERE collnamespace = 'main'::regnamespace), (SELECT count(*) FROM pg_catalog.pg_proc p WHERE p.pronamespace = 'main'::regnamespace)
--> [(0, 0, 0)]

SELECT pg_catalog.pg_postmaster_start_time() < now(), round(extract(epoch from pg_postmaster_start_time() at time zone 'UTC')) > 0
--> [(True, True)]

SELECT t.relname, t.xmin::varchar::bigint > 0 AS has_state FROM pg_catalog.pg_class t WHERE t.relname = 'reviews' AND pg_catalog.age(t.xmin) <= coalesce(nullif(greatest(pg_catalog.age('1'::varchar::xid), -1), -1), 2147483647)
--> [('reviews', True)]

SELECT CASE WHEN pg_catalog.pg_is_in_recovery() THEN NULL ELSE (pg_catalog.txid_current() % 4294967296)::varchar::bigint END < 0 IS TRUE
--> [(False)]
