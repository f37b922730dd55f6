CREATE TABLE "metrics" (
	"key" VARCHAR(250) NOT NULL, 
	value FLOAT NOT NULL, 
	timestamp BIGINT NOT NULL, 
	run_uuid VARCHAR(32) NOT NULL, 
	step BIGINT DEFAULT '0' NOT NULL, 
	is_nan BOOLEAN DEFAULT '0' NOT NULL, 
	CONSTRAINT metric_pk PRIMARY KEY ("key", timestamp, step, run_uuid, value, is_nan), 
	FOREIGN KEY(run_uuid) REFERENCES runs (run_uuid), 
	CHECK (is_nan IN (0, 1))
);
INSERT INTO "metrics" VALUES('train/loss',1.0,1798622582983,'6fc16c9a5db24c4f805c47ca5b73fccd',0,0);
INSERT INTO "metrics" VALUES('train/loss',0.5,1798622583036,'6fc16c9a5db24c4f805c47ca5b73fccd',10,0);
INSERT INTO "metrics" VALUES('train/loss',0.0,1798622583079,'6fc16c9a5db24c4f805c47ca5b73fccd',20,1);
INSERT INTO "metrics" VALUES('train/loss',1.79769313486231562234e+308,1798622583130,'6fc16c9a5db24c4f805c47ca5b73fccd',30,0);
INSERT INTO "metrics" VALUES('acc',0.25,1798622583182,'6fc16c9a5db24c4f805c47ca5b73fccd',0,0);
INSERT INTO "metrics" VALUES('acc',0.75,1798622583214,'6fc16c9a5db24c4f805c47ca5b73fccd',0,0);
INSERT INTO "metrics" VALUES('acc',0.5,1798622583250,'6fc16c9a5db24c4f805c47ca5b73fccd',0,0);
CREATE TABLE "params" (
	"key" VARCHAR(250) NOT NULL, 
	value VARCHAR(8000) NOT NULL, 
	run_uuid VARCHAR(32) NOT NULL, 
	CONSTRAINT param_pk PRIMARY KEY ("key", run_uuid), 
	FOREIGN KEY(run_uuid) REFERENCES runs (run_uuid)
);
INSERT INTO "params" VALUES('lr','0.01','6fc16c9a5db24c4f805c47ca5b73fccd');
INSERT INTO "params" VALUES('model/name','mlp','6fc16c9a5db24c4f805c47ca5b73fccd');
INSERT INTO "params" VALUES('amp','True','6fc16c9a5db24c4f805c47ca5b73fccd');
CREATE TABLE "runs" (
	run_uuid VARCHAR(32) NOT NULL, 
	name VARCHAR(250), 
	source_type VARCHAR(20), 
	source_name VARCHAR(500), 
	entry_point_name VARCHAR(50), 
	user_id VARCHAR(256), 
	status VARCHAR(9), 
	start_time BIGINT, 
	end_time BIGINT, 
	source_version VARCHAR(50), 
	lifecycle_stage VARCHAR(20), 
	artifact_uri VARCHAR(200), 
	experiment_id INTEGER, deleted_time BIGINT, 
	CONSTRAINT run_pk PRIMARY KEY (run_uuid), 
	CONSTRAINT source_type CHECK (source_type IN ('NOTEBOOK', 'JOB', 'LOCAL', 'UNKNOWN', 'PROJECT')), 
	CONSTRAINT runs_lifecycle_stage CHECK (lifecycle_stage IN ('active', 'deleted')), 
	FOREIGN KEY(experiment_id) REFERENCES experiments (experiment_id), 
	CHECK (status IN ('SCHEDULED', 'FAILED', 'FINISHED', 'RUNNING', 'KILLED'))
);
INSERT INTO "runs" VALUES('6fc16c9a5db24c4f805c47ca5b73fccd','unruly-foal-605','UNKNOWN','','','','FINISHED',1798622582804,1798622583275,'','active','',0,NULL);
