BEGIN TRANSACTION;
CREATE TABLE nextpdf_consumers (
	name TEXT NOT NULL, 
	PRIMARY KEY (name)
);
CREATE TABLE nextpdf_covered (
	run BIGINT NOT NULL, 
	source_offset BIGINT NOT NULL, 
	lane INTEGER NOT NULL, 
	fingerprint BIGINT, 
	PRIMARY KEY (run, source_offset, lane)
)
 WITHOUT ROWID

;
INSERT INTO "nextpdf_covered" VALUES(1,1,54,8716229967261673971);
INSERT INTO "nextpdf_covered" VALUES(1,2,3262,-5363878295672135208);
INSERT INTO "nextpdf_covered" VALUES(1,3,3262,5496264160286087403);
INSERT INTO "nextpdf_covered" VALUES(1,4,12979,-1054506903093917729);
INSERT INTO "nextpdf_covered" VALUES(1,5,0,-1132008507384153323);
CREATE TABLE nextpdf_dead_letters (
	run BIGINT NOT NULL, 
	source_offset BIGINT NOT NULL, 
	lane INTEGER NOT NULL, 
	work_key TEXT, 
	error_code TEXT, 
	seen_revision INTEGER, 
	event TEXT, 
	overwrite TEXT, 
	PRIMARY KEY (run, source_offset, lane)
);
INSERT INTO "nextpdf_dead_letters" VALUES(1,5,0,'bd434f4e662620c04c45f6dcf381a09e8e5c81d160b71f5f058373dbb4ee632d','OUTPUT-UNSAFE',0,'{"eventId":"nightly:5:bd434f4e662620c04c45f6dcf381a09e8e5c81d160b71f5f058373dbb4ee632d:dead_lettered","runId":"nightly","sourceOffset":5,"jobId":"../d.pdf","idempotencyKey":"bd434f4e662620c04c45f6dcf381a09e8e5c81d160b71f5f058373dbb4ee632d","status":"dead_lettered","errorCode":"OUTPUT-UNSAFE","errorMessage":"job 5 (../d.pdf): the output ''../d.pdf'' is empty, absolute or has ''..''; give a relative key","attempts":0,"occurredAt":"2026-07-03T02:00:00.000Z","metadata":null,"receipt":null}',NULL);
CREATE TABLE nextpdf_deliveries (
	seq BIGINT NOT NULL, 
	consumer TEXT NOT NULL, 
	delivery SMALLINT, 
	note TEXT, 
	PRIMARY KEY (seq, consumer)
);
CREATE TABLE nextpdf_documents (
	run BIGINT NOT NULL, 
	uri TEXT NOT NULL, 
	source_offset BIGINT, 
	job_id TEXT, 
	metadata TEXT, 
	PRIMARY KEY (run, uri)
)
 WITHOUT ROWID

;
INSERT INTO "nextpdf_documents" VALUES(1,'s3://docs/a.pdf',1,'"a.pdf"','{"to":"한"}');
INSERT INTO "nextpdf_documents" VALUES(1,'s3://docs/b.pdf',3,'"b.pdf"','null');
INSERT INTO "nextpdf_documents" VALUES(1,'s3://docs/c.pdf',4,'"c.pdf"','null');
CREATE TABLE nextpdf_erased (
	digest TEXT NOT NULL, 
	PRIMARY KEY (digest)
)
 WITHOUT ROWID

;
CREATE TABLE nextpdf_events (
	seq INTEGER NOT NULL, 
	event_id TEXT, 
	run BIGINT, 
	occurred_at TEXT, 
	delivery SMALLINT, 
	event TEXT, 
	parked_reason TEXT, 
	PRIMARY KEY (seq), 
	UNIQUE (event_id)
);
INSERT INTO "nextpdf_events" VALUES(2,'nightly:1:9fd43560ee4cfba8672874f0a1e27feca4ed255c36d11c00b2e2a9e8b6b32089:committed',1,'2026-07-03T02:00:00.000Z',0,'{"eventId":"nightly:1:9fd43560ee4cfba8672874f0a1e27feca4ed255c36d11c00b2e2a9e8b6b32089:committed","runId":"nightly","sourceOffset":1,"jobId":"a.pdf","idempotencyKey":"9fd43560ee4cfba8672874f0a1e27feca4ed255c36d11c00b2e2a9e8b6b32089","status":"committed","errorCode":null,"errorMessage":null,"attempts":1,"occurredAt":"2026-07-03T02:00:00.000Z","metadata":{"to":"한"},"receipt":{"uri":"s3://docs/a.pdf","sha256":"a0a8a7fd4bbda4ad9503b7471fc4d6c3154a479dc3c9ce509a2882eac1452e3a","bytesWritten":14,"idempotentReuse":true,"revision":1}}',NULL);
INSERT INTO "nextpdf_events" VALUES(3,'nightly:2:3ee0f167b62cd0f06acbbc9579c735699925521b167f176e5eed208ce6127edf:committed',1,'2026-07-03T02:00:00.000Z',1,'{"eventId":"nightly:2:3ee0f167b62cd0f06acbbc9579c735699925521b167f176e5eed208ce6127edf:committed","runId":"nightly","sourceOffset":2,"jobId":"b.pdf","idempotencyKey":"3ee0f167b62cd0f06acbbc9579c735699925521b167f176e5eed208ce6127edf","status":"committed","errorCode":null,"errorMessage":null,"attempts":1,"occurredAt":"2026-07-03T02:00:00.000Z","metadata":null,"receipt":{"uri":"s3://docs/b.pdf","sha256":"ef2fe1c071cce53a7c31f15af8281f28b537c4f9c021adbb5b4e55b50e4dd4cb","bytesWritten":12,"idempotentReuse":false,"revision":1}}','too large');
INSERT INTO "nextpdf_events" VALUES(4,'nightly:3:e2e2b5d594741aa6f6895a2b0327576d92bf3c8081749a6b57779aab2976e9a6:committed:2',1,'2026-07-03T02:00:00.000Z',0,'{"eventId":"nightly:3:e2e2b5d594741aa6f6895a2b0327576d92bf3c8081749a6b57779aab2976e9a6:committed:2","runId":"nightly","sourceOffset":3,"jobId":"b.pdf","idempotencyKey":"e2e2b5d594741aa6f6895a2b0327576d92bf3c8081749a6b57779aab2976e9a6","status":"committed","errorCode":null,"errorMessage":null,"attempts":1,"occurredAt":"2026-07-03T02:00:00.000Z","metadata":null,"receipt":{"uri":"s3://docs/b.pdf","sha256":"56dd2e87a8c36df5b66ccb7e6469fa919f1b297b4e721f47fe0bc4c97e16dcbd","bytesWritten":12,"idempotentReuse":false,"revision":2}}',NULL);
INSERT INTO "nextpdf_events" VALUES(5,'nightly:4:named:committed',1,'2026-07-03T02:00:00.000Z',0,'{"eventId":"nightly:4:named:committed","runId":"nightly","sourceOffset":4,"jobId":"c.pdf","idempotencyKey":"named","status":"committed","errorCode":null,"errorMessage":null,"attempts":1,"occurredAt":"2026-07-03T02:00:00.000Z","metadata":null,"receipt":{"uri":"s3://docs/c.pdf","sha256":"ecc4f73cdb3acb789a3736c2042c500576043c21a88aff40927a231b5c2a7036","bytesWritten":14,"idempotentReuse":false,"revision":1}}',NULL);
INSERT INTO "nextpdf_events" VALUES(6,'nightly:5:bd434f4e662620c04c45f6dcf381a09e8e5c81d160b71f5f058373dbb4ee632d:dead_lettered',1,'2026-07-03T02:00:00.000Z',0,'{"eventId":"nightly:5:bd434f4e662620c04c45f6dcf381a09e8e5c81d160b71f5f058373dbb4ee632d:dead_lettered","runId":"nightly","sourceOffset":5,"jobId":"../d.pdf","idempotencyKey":"bd434f4e662620c04c45f6dcf381a09e8e5c81d160b71f5f058373dbb4ee632d","status":"dead_lettered","errorCode":"OUTPUT-UNSAFE","errorMessage":"job 5 (../d.pdf): the output ''../d.pdf'' is empty, absolute or has ''..''; give a relative key","attempts":0,"occurredAt":"2026-07-03T02:00:00.000Z","metadata":null,"receipt":null}',NULL);
CREATE TABLE nextpdf_intents (
	uri TEXT NOT NULL, 
	work_key TEXT NOT NULL, 
	run_id TEXT NOT NULL, 
	sha256 TEXT NOT NULL, 
	made_at TEXT, 
	source_offset BIGINT, 
	outcome TEXT, 
	PRIMARY KEY (uri, work_key, run_id, sha256)
);
INSERT INTO "nextpdf_intents" VALUES('s3://docs/e.pdf','599f79ec772af54b78e109a2c4ed9be1bd4811f68aab284bcc806182c2bf160f','unfinished','a1b9e4a4a0fc4df0390a250c8c8be27913bc79f863b21c20277b3b5ee6eca2b6','2026-07-03T02:00:00.000Z',1,'{"run_id":"unfinished","offset":1,"lane":12739,"fingerprint":-1424791982649376720,"job_id":"e.pdf","key":"599f79ec772af54b78e109a2c4ed9be1bd4811f68aab284bcc806182c2bf160f","status":"committed","attempts":1,"receipt":{"uri":"s3://docs/e.pdf","sha256":"a1b9e4a4a0fc4df0390a250c8c8be27913bc79f863b21c20277b3b5ee6eca2b6","bytesWritten":14,"idempotentReuse":false,"revision":1}}');
CREATE TABLE nextpdf_named_work (
	event_id TEXT NOT NULL, 
	uri TEXT, 
	PRIMARY KEY (event_id)
);
INSERT INTO "nextpdf_named_work" VALUES('nightly:4:named:committed','s3://docs/c.pdf');
CREATE TABLE nextpdf_origins (
	origin TEXT NOT NULL, 
	run BIGINT NOT NULL, 
	PRIMARY KEY (origin, run)
);
INSERT INTO "nextpdf_origins" VALUES('dag/run',1);
CREATE TABLE nextpdf_outputs (
	uri TEXT NOT NULL, 
	work_key TEXT, 
	sha256 TEXT, 
	revision INTEGER, 
	run BIGINT, 
	source_offset BIGINT, 
	missing BOOLEAN, 
	lane INTEGER, 
	PRIMARY KEY (uri)
);
INSERT INTO "nextpdf_outputs" VALUES('s3://docs/a.pdf','9fd43560ee4cfba8672874f0a1e27feca4ed255c36d11c00b2e2a9e8b6b32089','a0a8a7fd4bbda4ad9503b7471fc4d6c3154a479dc3c9ce509a2882eac1452e3a',1,1,1,0,54);
INSERT INTO "nextpdf_outputs" VALUES('s3://docs/b.pdf','e2e2b5d594741aa6f6895a2b0327576d92bf3c8081749a6b57779aab2976e9a6','56dd2e87a8c36df5b66ccb7e6469fa919f1b297b4e721f47fe0bc4c97e16dcbd',2,1,3,0,3262);
INSERT INTO "nextpdf_outputs" VALUES('s3://docs/c.pdf','namede3b0c44298fc1c14','ecc4f73cdb3acb789a3736c2042c500576043c21a88aff40927a231b5c2a7036',1,1,4,1,12979);
CREATE TABLE nextpdf_replaced (
	uri TEXT NOT NULL, 
	work_key TEXT NOT NULL, 
	PRIMARY KEY (uri, work_key)
)
 WITHOUT ROWID

;
INSERT INTO "nextpdf_replaced" VALUES('s3://docs/b.pdf','3ee0f167b62cd0f06acbbc9579c735699925521b167f176e5eed208ce6127edf');
CREATE TABLE nextpdf_runs (
	run INTEGER NOT NULL, 
	run_id TEXT, 
	shard_count INTEGER, 
	committed BIGINT, 
	PRIMARY KEY (run), 
	UNIQUE (run_id)
);
INSERT INTO "nextpdf_runs" VALUES(1,'nightly',1,4);
INSERT INTO "nextpdf_runs" VALUES(2,'unfinished',1,0);
INSERT INTO "nextpdf_runs" VALUES(3,'empty',1,0);
CREATE TABLE nextpdf_schema (
	version INTEGER NOT NULL, 
	PRIMARY KEY (version)
);
INSERT INTO "nextpdf_schema" VALUES(2);
CREATE TABLE nextpdf_shards (
	run BIGINT NOT NULL, 
	shard INTEGER NOT NULL, 
	token TEXT, 
	started_at TEXT, 
	updated_at TEXT, 
	finished BOOLEAN, 
	checkpoint BIGINT, 
	fast_forwarded BIGINT, 
	committed BIGINT, 
	skipped BIGINT, 
	dead_lettered BIGINT, 
	expected BIGINT, 
	PRIMARY KEY (run, shard)
);
INSERT INTO "nextpdf_shards" VALUES(1,0,'046f98904348d0ad87799005','2026-07-03T02:00:00.000Z','2026-07-03T02:00:00.000Z',1,5,0,4,0,1,NULL);
INSERT INTO "nextpdf_shards" VALUES(2,0,'5fcb40f302bdbf96924eec6b','2026-07-03T02:00:00.000Z','2026-07-03T02:00:00.000Z',0,0,0,0,0,0,NULL);
INSERT INTO "nextpdf_shards" VALUES(3,0,'0029f6404ec25feb86cac111','2026-07-03T02:00:00.000Z','2026-07-03T02:00:00.000Z',1,0,0,0,0,0,NULL);
CREATE INDEX nextpdf_dead_letters_by_code ON nextpdf_dead_letters (run, error_code, source_offset);
CREATE INDEX nextpdf_dead_letters_by_output ON nextpdf_dead_letters (run, overwrite);
CREATE INDEX nextpdf_outputs_missing ON nextpdf_outputs (lane) WHERE missing;
CREATE INDEX nextpdf_events_by_delivery ON nextpdf_events (delivery, seq);
CREATE INDEX nextpdf_events_by_run ON nextpdf_events (run, delivery, seq);
CREATE INDEX nextpdf_deliveries_by_consumer ON nextpdf_deliveries (consumer, delivery, seq);
COMMIT;
