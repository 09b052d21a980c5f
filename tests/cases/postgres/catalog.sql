-- Catalog queries over the sample shop.

SELECT 'pg_class'::regclass::oid, 1259::regclass, 'pg_catalog.pg_class'::regclass::text, 0::regclass, 99::regclass
--> [(1259, 'pg_class', 'pg_class', '-', '99')]

SELECT 'orders'::regclass, '"main"."orders"'::regclass, 'SALES.ones'::regclass, to_regclass('ones'), to_regclass('orders')
--> [('orders', 'orders', 'sales.ones', None, 'orders')]

SELECT 'int4'::regtype, 'integer[]'::regtype::oid, 'numeric(10,2)'::regtype, 'timestamptz'::regtype, 'mood'::regtype
--> [('integer', 1007, 'numeric', 'timestamp with time zone', 'mood')]

SELECT 'character varying'::regtype::oid, '"char"'::regtype::oid, 'char'::regtype::oid, to_regtype('nothing')
--> [(1043, 18, 1042, None)]

SELECT 'pg_catalog'::regnamespace::oid, 'sales'::regnamespace, 'pg_catalog.array_in'::regproc, 'doubled'::regproc
--> [(11, 'sales', 'array_in', 'doubled')]

SELECT t FROM (SELECT oid::regclass AS t FROM pg_class WHERE relname = 'ones') AS s WHERE t = 'sales.ones'::regclass
--> [('sales.ones')]

SELECT ARRAY(SELECT conrelid::regclass FROM pg_constraint WHERE conname = 'placed_by')::text, 'in ' || 'orders'::regclass
--> [('{orders}', 'in orders')]

SELECT array_agg(atttypid::regtype ORDER BY attnum)::text[] FROM pg_attribute WHERE attrelid = 'orders'::regclass AND attnum > 0
--> [(['date', 'bigint', 'integer', 'numeric', 'integer'])]

SELECT p.proname FROM pg_type t JOIN pg_proc p ON p.oid = t.typreceive WHERE t.oid = 25
--> [('textrecv')]

SELECT typreceive, typsend::text, typreceive != 0, typinput = 'pg_catalog.array_in'::regproc FROM pg_type WHERE typname = '_int4'
--> [('array_recv', 'array_send', True, True)]

SELECT oid, typname, typlen, typtype, typcategory, typelem, typarray, typdelim FROM pg_type WHERE oid IN (16, 25, 1700, 1009) ORDER BY 1
--> [(16, 'bool', 1, 'b', 'B', 0, 1000, ','), (25, 'text', -1, 'b', 'S', 0, 1009, ','), (1009, '_text', -1, 'b', 'A', 25, 0, ','), (1700, 'numeric', -1, 'b', 'N', 0, 1231, ',')]

SELECT format_type(1700, 655366), format_type(1231, 655366), format_type(1043, 14), format_type(1184, 3), format_type(25, NULL)
--> [('numeric(10,2)', 'numeric(10,2)[]', 'character varying(10)', 'timestamp(3) with time zone', 'text')]

SELECT format_type(0, -1), format_type(99, -1), format_type(NULL, -1)
--> [('-', '???', None)]

SELECT attname, atttypid, atttypmod, attlen, attnotnull, atthasdef, attidentity FROM pg_attribute WHERE attrelid = 'orders'::regclass AND attnum > 0 ORDER BY attnum
--> [('day', 1082, -1, 4, True, False, ''), ('id', 20, -1, 8, True, False, ''), ('customer', 23, -1, 4, False, False, ''), ('total', 1700, 655366, -1, False, False, ''), ('items', 23, -1, 4, False, True, '')]

SELECT relname, relkind, relnatts, relhasindex, relchecks, relhastriggers FROM pg_class WHERE relnamespace = 'main'::regnamespace ORDER BY 1
--> [('by_total', 'i', 2, False, 0, False), ('customers', 'r', 4, True, 0, True), ('customers_pkey', 'i', 1, False, 0, False), ('named', 'i', 1, False, 0, False), ('orders', 'r', 5, True, 1, True), ('orders_pkey', 'i', 2, False, 0, False)]

SELECT pg_catalog.pg_class.relname FROM pg_catalog.pg_class WHERE relname OPERATOR(pg_catalog.~) '^(ones)$' COLLATE pg_catalog.default
--> [('ones')]

SELECT relname, pg_table_is_visible(oid), pg_get_partkeydef(oid) FROM pg_class WHERE relname IN ('orders', 'ones', 'pg_class') ORDER BY 1
--> [('ones', False, None), ('orders', True, None), ('pg_class', True, None)]

SELECT conname, contype, conkey, confkey, confrelid::regclass, conindid::regclass, pg_get_constraintdef(oid), pg_get_constraintdef(oid, true) FROM pg_constraint WHERE connamespace = 'main'::regnamespace ORDER BY 1
--> [('customers_pkey', 'p', [1], None, '-', 'customers_pkey', 'PRIMARY KEY (id)', 'PRIMARY KEY (id)'), ('named', 'u', [2], None, '-', 'named', 'UNIQUE ("Full Name")', 'UNIQUE ("Full Name")'), ('orders_pkey', 'p', [2, 1], None, '-', 'orders_pkey', 'PRIMARY KEY (id, day)', 'PRIMARY KEY (id, day)'), ('placed_by', 'f', [3], [1], 'customers', 'customers_pkey', 'FOREIGN KEY (customer) REFERENCES customers(id)', 'FOREIGN KEY (customer) REFERENCES customers(id)'), ('positive', 'c', [5], None, '-', '-', 'CHECK ((items > 0))', 'CHECK (items > 0)')]

SELECT pg_get_indexdef(indexrelid), pg_get_indexdef(indexrelid, 1, true), indkey, indoption, indisprimary FROM pg_index WHERE indrelid = 'orders'::regclass ORDER BY 1
--> [('CREATE INDEX by_total ON main.orders USING btree (total, customer)', 'total', '4 3', '0 0', False), ('CREATE UNIQUE INDEX orders_pkey ON main.orders USING btree (id, day)', 'id', '2 1', '0 0', True)]

SELECT indkey[0], indkey[1], 1 = ANY(indkey), array_upper(indkey, 1), array_lower(indkey, 1), (indkey::int2[])[0], array_position(indkey, 1::int2) FROM pg_index WHERE indexrelid = 'orders_pkey'::regclass
--> [(2, 1, True, 1, 0, 2, 1)]

SELECT unnest(indkey), generate_subscripts(indkey, 1) FROM pg_index WHERE indexrelid = 'orders_pkey'::regclass
--> [(2, 0), (1, 1)]

SELECT (information_schema._pg_expandarray(indkey)).n, (information_schema._pg_expandarray(indkey)).x FROM pg_index WHERE indexrelid = 'orders_pkey'::regclass
--> [(1, 2), (2, 1)]

SELECT k.x, k.n FROM pg_index, information_schema._pg_expandarray(indkey) AS k WHERE indexrelid = 'orders_pkey'::regclass ORDER BY 2
--> [(2, 1), (1, 2)]

SELECT adnum, pg_get_expr(adbin, adrelid) FROM pg_attrdef WHERE adrelid = 'orders'::regclass
--> [(5, '1')]

SELECT obj_description('customers'::regclass, 'pg_class'), col_description('customers'::regclass, 2), obj_description('orders'::regclass)
--> [('Who buys', 'As printed', None)]

SELECT objsubid, description FROM pg_description WHERE objoid = 'customers'::regclass AND classoid = 'pg_class'::regclass ORDER BY 1
--> [(0, 'Who buys'), (2, 'As printed')]

SELECT pg_get_viewdef('sales.ones'::regclass, true), pg_get_viewdef('sales.ones'), pg_get_viewdef('orders'::regclass)
--> [(' SELECT 1 AS one;', ' SELECT 1 AS one;', None)]

SELECT enumlabel, enumsortorder FROM pg_enum WHERE enumtypid = 'mood'::regtype ORDER BY 2
--> [('low', 1), ('high', 2)]

SELECT seqmin, seqmax, seqtypid FROM pg_sequence WHERE seqrelid = 'sales.tickets'::regclass
--> [(1, 9223372036854775807, 20)]

SELECT proname, pronargs, proargtypes[0], proargnames FROM pg_proc WHERE pronamespace = 'main'::regnamespace
--> [('doubled', 1, 23, ['x'])]

SELECT schemaname, tablename, hasindexes FROM pg_tables WHERE schemaname = 'main' ORDER BY 2
--> [('main', 'customers', True), ('main', 'orders', True)]

SELECT count(*), min(word), max(catdesc) FROM pg_catalog.pg_get_keywords()
--> [(460, 'abort', 'unreserved (cannot be function or type name)')]

SELECT current_schema, current_schema(), current_schemas(true), current_schemas(false), pg_catalog.version() LIKE 'PostgreSQL 15%'
--> [('main', 'main', ['pg_catalog', 'main'], ['main'], True)]

SELECT s[i] FROM string_to_array(current_setting('search_path'), ',') s, generate_series(1, array_upper(s, 1)) i
--> [('main')]

SELECT current_setting('TIMEZONE'), current_setting('no.such', true), set_config('TimeZone', 'UTC', false)
--> [('UTC', None, 'UTC')]

SELECT has_any_column_privilege(current_user, '"main"."orders"', 'select'), has_table_privilege('orders', 'SELECT'), has_table_privilege(99, 'select')
--> [(True, True, None)]

SELECT has_schema_privilege('sales', 'usage'), has_column_privilege('orders', 'total', 'select'), has_database_privilege(current_database(), 'connect')
--> [(True, True, True)]

SELECT * FROM pg_options_to_table(ARRAY['a=b=c', 'd'])
--> [('a', 'b=c'), ('d', None)]

SELECT utc_offset, is_dst FROM pg_timezone_names WHERE name = 'Asia/Tokyo'
--> [(9:00:00, False)]

SELECT count(*) FROM pg_inherits, pg_trigger, pg_policy WHERE polroles = '{0}'
--> [(0)]

SELECT table_schema, table_name, table_type FROM information_schema.tables WHERE table_schema IN ('main', 'sales') ORDER BY 1, 2
--> [('main', 'customers', 'BASE TABLE'), ('main', 'orders', 'BASE TABLE'), ('sales', 'ones', 'VIEW')]

SELECT column_name, ordinal_position, column_default, is_nullable, data_type, udt_name, numeric_precision, numeric_precision_radix, numeric_scale, datetime_precision, character_octet_length FROM information_schema.columns WHERE table_schema = 'main' ORDER BY table_name, 2
--> [('id', 1, None, 'NO', 'integer', 'int4', 32, 2, 0, None, None), ('Full Name', 2, None, 'NO', 'text', 'text', None, None, None, None, 1073741824), ('tags', 3, None, 'YES', 'ARRAY', '_text', None, None, None, None, None), ('seen', 4, None, 'YES', 'timestamp with time zone', 'timestamptz', None, None, None, 6, None), ('day', 1, None, 'NO', 'date', 'date', None, None, None, 0, None), ('id', 2, None, 'NO', 'bigint', 'int8', 64, 2, 0, None, None), ('customer', 3, None, 'YES', 'integer', 'int4', 32, 2, 0, None, None), ('total', 4, None, 'YES', 'numeric', 'numeric', 10, 10, 2, None, None), ('items', 5, '1', 'YES', 'integer', 'int4', 32, 2, 0, None, None)]

SELECT constraint_name, table_name, constraint_type FROM information_schema.table_constraints WHERE table_schema = 'main' AND constraint_name NOT LIKE '%\_not\_null' ORDER BY 1
--> [('customers_pkey', 'customers', 'PRIMARY KEY'), ('named', 'customers', 'UNIQUE'), ('orders_pkey', 'orders', 'PRIMARY KEY'), ('placed_by', 'orders', 'FOREIGN KEY'), ('positive', 'orders', 'CHECK')]

SELECT constraint_name, column_name, ordinal_position, position_in_unique_constraint FROM information_schema.key_column_usage WHERE table_schema = 'main' ORDER BY 1, 3
--> [('customers_pkey', 'id', 1, None), ('named', 'Full Name', 1, None), ('orders_pkey', 'id', 1, None), ('orders_pkey', 'day', 2, None), ('placed_by', 'customer', 1, 1)]

SELECT constraint_name, unique_constraint_name, match_option, delete_rule FROM information_schema.referential_constraints
--> [('placed_by', 'customers_pkey', 'NONE', 'NO ACTION')]

SELECT constraint_name, table_name, column_name FROM information_schema.constraint_column_usage WHERE table_schema = 'main' ORDER BY 1, 3
--> [('customers_pkey', 'customers', 'id'), ('named', 'customers', 'Full Name'), ('orders_pkey', 'orders', 'day'), ('orders_pkey', 'orders', 'id'), ('placed_by', 'customers', 'id'), ('positive', 'orders', 'items')]

SELECT check_clause FROM information_schema.check_constraints WHERE constraint_name = 'positive'
--> [('((items > 0))')]

SELECT table_name, view_definition FROM information_schema.views WHERE table_schema = 'sales'
--> [('ones', ' SELECT 1 AS one;')]

SELECT information_schema._pg_numeric_precision(information_schema._pg_truetypid(a.*, t.*), information_schema._pg_truetypmod(a, t)) FROM pg_attribute a JOIN pg_type t ON t.oid = atttypid WHERE attname = 'total' AND attrelid = 'orders'::regclass
--> [(10)]

SELECT EXISTS(SELECT FROM ONLY pg_class WHERE relname = 'orders'), rngsubtype FROM pg_range WHERE rngtypid = 'daterange'::regtype
--> [(True, 1082)]

SELECT t.* FROM (SELECT tablename AS table, has_any_column_privilege(current_user, quote_ident(tablename), 'select') AS select FROM pg_tables WHERE schemaname = 'main') AS t ORDER BY 1
--> [('customers', True), ('orders', True)]

SELECT column_name, col_description(CAST(CAST(format('%I.%I', table_schema, table_name) AS regclass) AS oid), ordinal_position) FROM information_schema.columns WHERE table_name = 'customers' ORDER BY ordinal_position
--> [('id', None), ('Full Name', 'As printed'), ('tags', None), ('seen', None)]

SELECT a.attname FROM pg_constraint c JOIN pg_attribute a ON a.attrelid = c.conrelid AND a.attnum = ANY(c.conkey) WHERE c.contype = 'f'::char
--> [('customer')]

SELECT CASE WHEN contype = 'c' THEN "substring"(pg_get_constraintdef(oid), 7) END FROM pg_constraint WHERE conname = 'positive'
--> [('((items > 0))')]

SELECT relname FROM pg_class WHERE relkind = ANY('{r,v}') AND relnamespace = ANY(ARRAY['main'::regnamespace]) ORDER BY 1
--> [('customers'), ('orders')]

SELECT tableoid, c.tableoid::regclass FROM pg_class c WHERE relname = 'orders'
--> [(1259, 'pg_class')]

SELECT k[0], o[0] & 1 FROM (SELECT indkey AS k, indoption AS o FROM pg_index WHERE indexrelid = 'by_total'::regclass) AS t
--> [(4, 0)]

SELECT current_setting('default_table_access_method'), set_config('jit', 'off', true)
--> [('heap', 'off')]

SELECT attname, col_description(c.oid, attnum) FROM pg_attribute a JOIN pg_class c ON attrelid = c.oid WHERE attnum > 0 AND relname = 'orders'
--> [('day', None), ('id', None), ('customer', None), ('total', None), ('items', None)]

SELECT count(*), every(attnum > 0) FROM pg_attribute WHERE attrelid = 'orders'::regclass AND attnum > 0
--> [(5, True)]

SELECT xmin::text, xmax::text, cmin::text, cmax::text, ctid IS NOT NULL, age(xmin) FROM pg_am WHERE amname = 'heap'
--> [('1', '0', '0', '0', True, 2147483647)]

SELECT count(DISTINCT c.ctid) = count(*), count(a.tableoid), count(a.xmin), count(a.ctid) FROM pg_class c LEFT JOIN pg_am a ON false
--> [(True, 0, 0, 0)]

SELECT (SELECT count(*) FROM pg_description d WHERE d.classoid = c.tableoid AND d.objoid = c.oid) FROM (pg_class c JOIN pg_namespace n ON n.oid = relnamespace) WHERE relname = 'customers'
--> [(2)]

SELECT amname AS xmin FROM pg_am WHERE amname IN ('heap', 'btree') ORDER BY xmin
--> [('btree'), ('heap')]

WITH pg_am AS (SELECT 7 AS xmin) SELECT xmin FROM pg_am
--> [(7)]

SELECT has_table_privilege('pgagent.pga_job', 'INSERT') WHERE EXISTS (SELECT has_schema_privilege('pgagent', 'USAGE') WHERE EXISTS (SELECT FROM pg_class WHERE relname = 'pga_job'))
--> []

SELECT has_column_privilege('no', 'a', 'select'), has_database_privilege('no', 'connect'), has_function_privilege('no()', 'execute'), has_type_privilege('no', 'usage'), pg_get_viewdef('no'::text) FROM pg_am WHERE amname LIKE '%no'
--> []

SELECT CASE WHEN to_regclass('no') IS NOT NULL THEN has_table_privilege('no', 'select') END, has_table_privilege(1::oid, 'select') IS NOT FALSE
--> [(None, True)]

SELECT attname FROM pg_attribute WHERE attrelid = 'orders'::regclass AND atttypid = ANY ('{int,int8,int2}'::regtype[]) AND attnum > 0 ORDER BY attnum
--> [('id'), ('customer'), ('items')]

SELECT array_to_string('{int,23,"double precision"}'::regtype[], '|'), array_to_string(ARRAY['orders', 'sales.ones']::regclass[], '|')
--> [('integer|integer|double precision', 'orders|sales.ones')]

SELECT pg_size_bytes('1.5 MB'), pg_size_bytes(' -2kB'), pg_size_bytes('7'), pg_size_bytes('1e3 bytes'), pg_size_bytes('8000 PB'), pg_size_bytes(NULL), pg_wal_lsn_diff('1/A', '0/FF')::bigint
--> [(1572864, -2048, 7, 1000, 9007199254740992000, None, 4294967051)]

SELECT pg_index_has_property('by_total', 'index_scan'), pg_index_has_property('orders', 'index_scan'), pg_indexam_has_property(403, 'can_order'), pg_indexam_has_property(403, 'no'), pg_index_column_has_property('by_total', 2, 'desc'), pg_index_column_has_property('by_total', 3, 'asc')
--> [(True, None, True, None, False, None)]

SELECT pg_describe_object(tableoid, oid, 0), pg_describe_object(tableoid, oid, 1) FROM pg_class WHERE relname IN ('ones', 'orders') ORDER BY 1
--> [('table orders', 'column day of table orders'), ('view sales.ones', 'column one of view sales.ones')]

SELECT pg_describe_object(tableoid, oid, 0), (pg_identify_object(tableoid, oid, 0)).identity FROM pg_constraint WHERE conname = 'positive'
--> [('constraint positive on table orders', 'positive on main.orders')]

SELECT * FROM pg_identify_object('pg_class'::regclass, 'customers'::regclass, 2)
--> [('table column', 'main', 'customers', 'main.customers."Full Name"')]

SELECT to_regcollation('"C"')::text, to_regcollation('C')::text, row_security_active('orders'), pg_trigger_depth(), pg_blocking_pids(1), pg_partition_root('orders')::text, pg_last_wal_replay_lsn()::text, txid_current_if_assigned()
--> [('"C"', None, False, 0, [], None, None, None)]

SELECT makeaclitem(0, oid, 'SELECT', true)::text = '=r*/' || rolname FROM pg_roles WHERE rolname = current_user
--> [(True)]

SELECT (SELECT count(*) FROM pg_listening_channels()), (SELECT count(*) FROM pg_partition_tree('orders')), (SELECT count(*) > 0 FROM pg_tablespace_databases(1663)), (SELECT setting FROM pg_show_all_settings() WHERE name = 'TimeZone')
--> [(0, 0, True, 'UTC')]

SELECT rulename, bpchar(ev_type) = '1'::bpchar, is_instead FROM pg_rewrite WHERE ev_class = 'sales.ones'::regclass
--> [('_RETURN', True, True)]

SELECT oidvectortypes(proargtypes) FROM pg_proc WHERE proname IN ('doubled', 'array_in') ORDER BY proname
--> [('cstring, oid, integer'), ('integer')]

SELECT pg_get_ruledef(oid) LIKE 'CREATE RULE "_RETURN" AS%ON SELECT TO sales.ones DO INSTEAD  SELECT 1 AS one;' FROM pg_rewrite WHERE ev_class = 'sales.ones'::regclass
--> [(True)]

SELECT objid::regclass::text, conname FROM pg_depend JOIN pg_constraint c ON refobjid = c.oid AND refclassid = c.tableoid WHERE deptype = 'i' AND conrelid = 'customers'::regclass ORDER BY 1
--> [('customers_pkey', 'customers_pkey'), ('named', 'named')]

SELECT pg_describe_object(refclassid, refobjid, refobjsubid), deptype FROM pg_depend JOIN pg_constraint c ON objid = c.oid WHERE conname = 'placed_by' AND refobjsubid > 0 ORDER BY 1
--> [('column customer of table orders', 'a'), ('column id of table customers', 'n')]

SELECT array_to_string(ARRAY[relname::text, NULL, 'customers']::regclass[], '|'), ARRAY[oid, 'orders'::regclass]::regclass[] = ARRAY[oid, oid]::regclass[] FROM pg_class WHERE relname = 'orders'
--> [('orders|customers', True)]

SELECT at.attname, now() AT TIME ZONE 'UTC' IS NULL FROM pg_attribute at JOIN pg_class c ON c.oid = at.attrelid WHERE relname = 'ones'
--> [('one', False)]

SELECT count(c.oid) FROM pg_am a LEFT JOIN (pg_namespace n JOIN pg_class c ON c.oid = 'orders'::regclass AND n.oid = c.relnamespace) ON 7 / 2 = 3 WHERE amname = 'heap'
--> [(1)]

SELECT count(c.oid) FROM pg_am a LEFT JOIN pg_namespace n JOIN pg_class c ON c.oid = 'orders'::regclass AND n.oid = c.relnamespace ON 7 / 2 = 3 WHERE amname = 'heap'
--> [(1)]

SELECT count(*) FROM ((SELECT 1 AS a) s JOIN pg_class c ON c.oid = 'orders'::regclass JOIN generate_series(1, 2) g ON g / 2 = a)
--> [(1)]
