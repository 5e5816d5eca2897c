/*!40101 SET @OLD_CHARACTER_SET_CLIENT=@@CHARACTER_SET_CLIENT */;
/*!40101 SET @OLD_CHARACTER_SET_RESULTS=@@CHARACTER_SET_RESULTS */;
/*!40101 SET @OLD_COLLATION_CONNECTION=@@COLLATION_CONNECTION */;
/*!40101 SET NAMES utf8mb4 */;
/*!40103 SET @OLD_TIME_ZONE=@@TIME_ZONE */;
/*!40103 SET TIME_ZONE='+00:00' */;
/*!40014 SET @OLD_UNIQUE_CHECKS=@@UNIQUE_CHECKS, UNIQUE_CHECKS=0 */;
/*!40014 SET @OLD_FOREIGN_KEY_CHECKS=@@FOREIGN_KEY_CHECKS, FOREIGN_KEY_CHECKS=0 */;
/*!40101 SET @OLD_SQL_MODE=@@SQL_MODE, SQL_MODE='NO_AUTO_VALUE_ON_ZERO' */;
/*!40111 SET @OLD_SQL_NOTES=@@SQL_NOTES, SQL_NOTES=0 */;
/*!40101 SET @saved_cs_client     = @@character_set_client */;
/*!40101 SET character_set_client = utf8mb4 */;
CREATE TABLE `auth_group` (
  `id` int(11) NOT NULL AUTO_INCREMENT,
  `name` varchar(150) NOT NULL,
  PRIMARY KEY (`id`),
  UNIQUE KEY `name` (`name`)
) ENGINE=InnoDB DEFAULT CHARSET=utf8mb4 COLLATE=utf8mb4_general_ci;
/*!40101 SET character_set_client = @saved_cs_client */;
/*!40000 ALTER TABLE `auth_group` DISABLE KEYS */;
/*!40000 ALTER TABLE `auth_group` ENABLE KEYS */;
/*!40101 SET @saved_cs_client     = @@character_set_client */;
/*!40101 SET character_set_client = utf8mb4 */;
CREATE TABLE `auth_group_permissions` (
  `id` int(11) NOT NULL AUTO_INCREMENT,
  `group_id` int(11) NOT NULL,
  `permission_id` int(11) NOT NULL,
  PRIMARY KEY (`id`),
  UNIQUE KEY `auth_group_permissions_group_id_permission_id_0cd325b0_uniq` (`group_id`,`permission_id`),
  KEY `auth_group_permissio_permission_id_84c5c92e_fk_auth_perm` (`permission_id`),
  CONSTRAINT `auth_group_permissio_permission_id_84c5c92e_fk_auth_perm` FOREIGN KEY (`permission_id`) REFERENCES `auth_permission` (`id`),
  CONSTRAINT `auth_group_permissions_group_id_b120cbf9_fk_auth_group_id` FOREIGN KEY (`group_id`) REFERENCES `auth_group` (`id`)
) ENGINE=InnoDB DEFAULT CHARSET=utf8mb4 COLLATE=utf8mb4_general_ci;
/*!40101 SET character_set_client = @saved_cs_client */;
/*!40000 ALTER TABLE `auth_group_permissions` DISABLE KEYS */;
/*!40000 ALTER TABLE `auth_group_permissions` ENABLE KEYS */;
/*!40101 SET @saved_cs_client     = @@character_set_client */;
/*!40101 SET character_set_client = utf8mb4 */;
CREATE TABLE `auth_permission` (
  `id` int(11) NOT NULL AUTO_INCREMENT,
  `name` varchar(255) NOT NULL,
  `content_type_id` int(11) NOT NULL,
  `codename` varchar(100) NOT NULL,
  PRIMARY KEY (`id`),
  UNIQUE KEY `auth_permission_content_type_id_codename_01ab375a_uniq` (`content_type_id`,`codename`),
  CONSTRAINT `auth_permission_content_type_id_2f476e4b_fk_django_co` FOREIGN KEY (`content_type_id`) REFERENCES `django_content_type` (`id`)
) ENGINE=InnoDB AUTO_INCREMENT=48 DEFAULT CHARSET=utf8mb4 COLLATE=utf8mb4_general_ci;
/*!40101 SET character_set_client = @saved_cs_client */;
/*!40000 ALTER TABLE `auth_permission` DISABLE KEYS */;
INSERT INTO `auth_permission` VALUES
(1,'Can add log entry',1,'add_logentry'),
(2,'Can change log entry',1,'change_logentry'),
(3,'Can delete log entry',1,'delete_logentry'),
(4,'Can view log entry',1,'view_logentry'),
(5,'Can add permission',2,'add_permission'),
(6,'Can change permission',2,'change_permission'),
(7,'Can delete permission',2,'delete_permission'),
(8,'Can view permission',2,'view_permission'),
(9,'Can add group',3,'add_group'),
(10,'Can change group',3,'change_group'),
(11,'Can delete group',3,'delete_group'),
(12,'Can view group',3,'view_group'),
(13,'Can add user',4,'add_user'),
(14,'Can change user',4,'change_user'),
(15,'Can delete user',4,'delete_user'),
(16,'Can view user',4,'view_user'),
(17,'Can add content type',5,'add_contenttype'),
(18,'Can change content type',5,'change_contenttype'),
(19,'Can delete content type',5,'delete_contenttype'),
(20,'Can view content type',5,'view_contenttype'),
(21,'Can add session',6,'add_session'),
(22,'Can change session',6,'change_session'),
(23,'Can delete session',6,'delete_session'),
(24,'Can view session',6,'view_session'),
(25,'Can add Token',7,'add_token'),
(26,'Can change Token',7,'change_token'),
(27,'Can delete Token',7,'delete_token'),
(28,'Can view Token',7,'view_token'),
(29,'Can add Token',8,'add_tokenproxy'),
(30,'Can change Token',8,'change_tokenproxy'),
(31,'Can delete Token',8,'delete_tokenproxy'),
(32,'Can view Token',8,'view_tokenproxy'),
(33,'Can view agent',9,'view_continuityrecord'),
(34,'Can delete agent',9,'delete_continuityrecord'),
(35,'Can revoke lease',9,'revoke_lease'),
(36,'Can restore version',9,'restore_version'),
(37,'Can reset record',9,'reset_continuityrecord'),
(38,'Can retry message',9,'retry_message'),
(39,'Can cancel message',9,'cancel_message'),
(40,'Can view event',13,'view_auditevent'),
(41,'Can view lease',14,'view_lease'),
(42,'Can view snapshot',16,'view_sessionsnapshot'),
(43,'Can view snapshot content',16,'view_snapshot_content'),
(44,'Can add access grant',18,'add_accessgrant'),
(45,'Can change access grant',18,'change_accessgrant'),
(46,'Can delete access grant',18,'delete_accessgrant'),
(47,'Can view access grant',18,'view_accessgrant');
/*!40000 ALTER TABLE `auth_permission` ENABLE KEYS */;
/*!40101 SET @saved_cs_client     = @@character_set_client */;
/*!40101 SET character_set_client = utf8mb4 */;
CREATE TABLE `auth_user` (
  `id` int(11) NOT NULL AUTO_INCREMENT,
  `password` varchar(128) NOT NULL,
  `last_login` datetime(6) DEFAULT NULL,
  `is_superuser` tinyint(1) NOT NULL,
  `username` varchar(150) NOT NULL,
  `first_name` varchar(150) NOT NULL,
  `last_name` varchar(150) NOT NULL,
  `email` varchar(254) NOT NULL,
  `is_staff` tinyint(1) NOT NULL,
  `is_active` tinyint(1) NOT NULL,
  `date_joined` datetime(6) NOT NULL,
  PRIMARY KEY (`id`),
  UNIQUE KEY `username` (`username`)
) ENGINE=InnoDB AUTO_INCREMENT=2 DEFAULT CHARSET=utf8mb4 COLLATE=utf8mb4_general_ci;
/*!40101 SET character_set_client = @saved_cs_client */;
/*!40000 ALTER TABLE `auth_user` DISABLE KEYS */;
INSERT INTO `auth_user` VALUES
(1,'',NULL,0,'robot','','','',0,1,'2026-12-31 15:56:12.204490');
/*!40000 ALTER TABLE `auth_user` ENABLE KEYS */;
/*!40101 SET @saved_cs_client     = @@character_set_client */;
/*!40101 SET character_set_client = utf8mb4 */;
CREATE TABLE `auth_user_groups` (
  `id` int(11) NOT NULL AUTO_INCREMENT,
  `user_id` int(11) NOT NULL,
  `group_id` int(11) NOT NULL,
  PRIMARY KEY (`id`),
  UNIQUE KEY `auth_user_groups_user_id_group_id_94350c0c_uniq` (`user_id`,`group_id`),
  KEY `auth_user_groups_group_id_97559544_fk_auth_group_id` (`group_id`),
  CONSTRAINT `auth_user_groups_group_id_97559544_fk_auth_group_id` FOREIGN KEY (`group_id`) REFERENCES `auth_group` (`id`),
  CONSTRAINT `auth_user_groups_user_id_6a12ed8b_fk_auth_user_id` FOREIGN KEY (`user_id`) REFERENCES `auth_user` (`id`)
) ENGINE=InnoDB DEFAULT CHARSET=utf8mb4 COLLATE=utf8mb4_general_ci;
/*!40101 SET character_set_client = @saved_cs_client */;
/*!40000 ALTER TABLE `auth_user_groups` DISABLE KEYS */;
/*!40000 ALTER TABLE `auth_user_groups` ENABLE KEYS */;
/*!40101 SET @saved_cs_client     = @@character_set_client */;
/*!40101 SET character_set_client = utf8mb4 */;
CREATE TABLE `auth_user_user_permissions` (
  `id` int(11) NOT NULL AUTO_INCREMENT,
  `user_id` int(11) NOT NULL,
  `permission_id` int(11) NOT NULL,
  PRIMARY KEY (`id`),
  UNIQUE KEY `auth_user_user_permissions_user_id_permission_id_14a6b632_uniq` (`user_id`,`permission_id`),
  KEY `auth_user_user_permi_permission_id_1fbb5f2c_fk_auth_perm` (`permission_id`),
  CONSTRAINT `auth_user_user_permi_permission_id_1fbb5f2c_fk_auth_perm` FOREIGN KEY (`permission_id`) REFERENCES `auth_permission` (`id`),
  CONSTRAINT `auth_user_user_permissions_user_id_a95ead1b_fk_auth_user_id` FOREIGN KEY (`user_id`) REFERENCES `auth_user` (`id`)
) ENGINE=InnoDB DEFAULT CHARSET=utf8mb4 COLLATE=utf8mb4_general_ci;
/*!40101 SET character_set_client = @saved_cs_client */;
/*!40000 ALTER TABLE `auth_user_user_permissions` DISABLE KEYS */;
/*!40000 ALTER TABLE `auth_user_user_permissions` ENABLE KEYS */;
/*!40101 SET @saved_cs_client     = @@character_set_client */;
/*!40101 SET character_set_client = utf8mb4 */;
CREATE TABLE `authtoken_token` (
  `key` varchar(40) NOT NULL,
  `created` datetime(6) NOT NULL,
  `user_id` int(11) NOT NULL,
  PRIMARY KEY (`key`),
  UNIQUE KEY `user_id` (`user_id`),
  CONSTRAINT `authtoken_token_user_id_35299eff_fk_auth_user_id` FOREIGN KEY (`user_id`) REFERENCES `auth_user` (`id`)
) ENGINE=InnoDB DEFAULT CHARSET=utf8mb4 COLLATE=utf8mb4_general_ci;
/*!40101 SET character_set_client = @saved_cs_client */;
/*!40000 ALTER TABLE `authtoken_token` DISABLE KEYS */;
/*!40000 ALTER TABLE `authtoken_token` ENABLE KEYS */;
/*!40101 SET @saved_cs_client     = @@character_set_client */;
/*!40101 SET character_set_client = utf8mb4 */;
CREATE TABLE `continuity_accessgrant` (
  `id` bigint(20) NOT NULL AUTO_INCREMENT,
  `prefix` varchar(255) CHARACTER SET utf8mb4 COLLATE utf8mb4_nopad_bin NOT NULL,
  `level` varchar(16) NOT NULL,
  `user_id` int(11) NOT NULL,
  PRIMARY KEY (`id`),
  UNIQUE KEY `continuity_grant_per_prefix` (`user_id`,`prefix`),
  CONSTRAINT `continuity_accessgrant_user_id_6ba57fb0_fk_auth_user_id` FOREIGN KEY (`user_id`) REFERENCES `auth_user` (`id`)
) ENGINE=InnoDB AUTO_INCREMENT=2 DEFAULT CHARSET=utf8mb4 COLLATE=utf8mb4_general_ci;
/*!40101 SET character_set_client = @saved_cs_client */;
/*!40000 ALTER TABLE `continuity_accessgrant` DISABLE KEYS */;
INSERT INTO `continuity_accessgrant` VALUES
(1,'plain:bö','write',1);
/*!40000 ALTER TABLE `continuity_accessgrant` ENABLE KEYS */;
/*!40101 SET @saved_cs_client     = @@character_set_client */;
/*!40101 SET character_set_client = utf8mb4 */;
CREATE TABLE `continuity_alarm` (
  `id` bigint(20) NOT NULL AUTO_INCREMENT,
  `identity` varchar(255) CHARACTER SET utf8mb4 COLLATE utf8mb4_nopad_bin NOT NULL,
  `rings_at` bigint(20) NOT NULL,
  PRIMARY KEY (`id`),
  KEY `continuity_alarm_order` (`rings_at`,`identity`)
) ENGINE=InnoDB AUTO_INCREMENT=33 DEFAULT CHARSET=utf8mb4 COLLATE=utf8mb4_general_ci;
/*!40101 SET character_set_client = @saved_cs_client */;
/*!40000 ALTER TABLE `continuity_alarm` DISABLE KEYS */;
INSERT INTO `continuity_alarm` VALUES
(16,'adk:app:plain:s',0),
(21,'encrypted:retrying',0),
(27,'encrypted:retrying',0),
(25,'encrypted:running',0),
(28,'encrypted:running',0),
(15,'langgraph:plain-answering',0),
(13,'langgraph:plain-asking',0),
(5,'plain:retrying',0),
(11,'plain:retrying',0),
(9,'plain:running',0),
(12,'plain:running',0),
(29,'langgraph:encrypted-asking',1798732572729),
(31,'langgraph:encrypted-answering',1798732573077),
(32,'adk:app:encrypted:s',1798732573174),
(4,'plain:ended',4390732567373),
(20,'encrypted:ended',4390732571113);
/*!40000 ALTER TABLE `continuity_alarm` ENABLE KEYS */;
/*!40101 SET @saved_cs_client     = @@character_set_client */;
/*!40101 SET character_set_client = utf8mb4 */;
CREATE TABLE `continuity_auditevent` (
  `id` bigint(20) NOT NULL AUTO_INCREMENT,
  `identity` varchar(255) CHARACTER SET utf8mb4 COLLATE utf8mb4_nopad_bin NOT NULL,
  `kind` varchar(32) CHARACTER SET utf8mb4 COLLATE utf8mb4_nopad_bin NOT NULL,
  `at` bigint(20) NOT NULL,
  `actor` varchar(255) CHARACTER SET utf8mb4 COLLATE utf8mb4_nopad_bin NOT NULL,
  `by_operator` tinyint(1) NOT NULL,
  `fencing_token` bigint(20) unsigned NOT NULL CHECK (`fencing_token` >= 0),
  `details` longtext CHARACTER SET utf8mb4 COLLATE utf8mb4_bin NOT NULL CHECK (json_valid(`details`)),
  PRIMARY KEY (`id`),
  KEY `continuity_event_order` (`identity`,`id`),
  KEY `continuity_event_recent` (`at`,`kind`)
) ENGINE=InnoDB AUTO_INCREMENT=54 DEFAULT CHARSET=utf8mb4 COLLATE=utf8mb4_general_ci;
/*!40101 SET character_set_client = @saved_cs_client */;
/*!40000 ALTER TABLE `continuity_auditevent` DISABLE KEYS */;
INSERT INTO `continuity_auditevent` VALUES
(1,'below-the-floor','lease_acquired',1798732565085,'wörker',0,1,'{\"holder\": \"w\\u00f6rker\", \"ttl_ms\": 60000}'),
(2,'plain:böb😀','lease_acquired',1798732565104,'wörker',0,1099511627778,'{\"holder\": \"w\\u00f6rker\", \"ttl_ms\": 60000}'),
(3,'plain:böb😀','record_created',1798732565118,'wörker',0,1099511627778,'{\"session_id\": \"plain:b\\u00f6b\\ud83d\\ude00:\\u4f1a\\u8a71\", \"generation\": 3}'),
(4,'langgraph:plain%20支援%2F1','lease_acquired',1798732565204,'graph#d0c6a64cdffd4b7fb41210f841488bed',0,1099511627778,'{\"holder\": \"graph#d0c6a64cdffd4b7fb41210f841488bed\", \"ttl_ms\": 30000}'),
(5,'langgraph:plain%20支援%2F1','record_created',1798732565228,'graph#d0c6a64cdffd4b7fb41210f841488bed',0,1099511627778,'{\"session_id\": \"68aa45a8-e7e8-417f-b66b-dd7dc8c4a5a2\", \"generation\": 0}'),
(6,'encrypted:böb😀','lease_acquired',1798732565668,'wörker',0,1099511627778,'{\"holder\": \"w\\u00f6rker\", \"ttl_ms\": 60000}'),
(7,'encrypted:böb😀','record_created',1798732565703,'wörker',0,1099511627778,'{\"session_id\": \"encrypted:b\\u00f6b\\ud83d\\ude00:\\u4f1a\\u8a71\", \"generation\": 3}'),
(8,'langgraph:encrypted%20支援%2F1','lease_acquired',1798732565947,'graph#4f948181a811412ead2ea303c595b2e0',0,1099511627778,'{\"holder\": \"graph#4f948181a811412ead2ea303c595b2e0\", \"ttl_ms\": 30000}'),
(9,'langgraph:encrypted%20支援%2F1','record_created',1798732565993,'graph#4f948181a811412ead2ea303c595b2e0',0,1099511627778,'{\"session_id\": \"14c4a6f4-e766-4100-9673-9711d46aa5dc\", \"generation\": 0}'),
(10,'reset:é','lease_acquired',1798732566348,'wörker#22a30c4109da4197b88dbdc6b605714d',0,1099511627778,'{\"holder\": \"w\\u00f6rker#22a30c4109da4197b88dbdc6b605714d\", \"ttl_ms\": 30000}'),
(11,'reset:é','record_created',1798732566416,'wörker#22a30c4109da4197b88dbdc6b605714d',0,1099511627778,'{\"session_id\": \"7ee1a87f-c2f7-4b61-8942-519112923f66\", \"generation\": 0}'),
(12,'reset:é','lease_acquired',1798732566512,'wörker#49a14851b536431cb56c225144eea58c',0,1099511627779,'{\"holder\": \"w\\u00f6rker#49a14851b536431cb56c225144eea58c\", \"ttl_ms\": 30000}'),
(13,'reset:é','record_reset',1798732566604,'wörker#49a14851b536431cb56c225144eea58c',0,1099511627779,'{\"session_id\": \"3fb381d9-412f-4fcb-9ebd-f11114df43a1\", \"generation\": 1, \"previous_session_id\": \"7ee1a87f-c2f7-4b61-8942-519112923f66\", \"previous_generation\": 0}'),
(14,'deleted:é','lease_acquired',1798732566688,'wörker',0,1099511627778,'{\"holder\": \"w\\u00f6rker\", \"ttl_ms\": 60000}'),
(15,'deleted:é','record_created',1798732566745,'wörker',0,1099511627778,'{\"session_id\": \"gone\", \"generation\": 0}'),
(16,'deleted:é','lease_revoked',1798732566776,'',0,1099511627778,'{\"holder\": \"w\\u00f6rker\"}'),
(17,'deleted:é','write_refused',1798732566844,'wörker',0,1099511627778,'{\"fence\": 1099511627779, \"holder\": \"w\\u00f6rker\"}'),
(18,'deleted:é','lease_acquired',1798732566875,'janitor',0,1099511627780,'{\"holder\": \"janitor\", \"ttl_ms\": 60000}'),
(19,'deleted:é','record_deleted',1798732566941,'janitor',0,1099511627780,'{\"session_id\": \"gone\", \"generation\": 0, \"snapshots\": 0}'),
(20,'plain:ended','lease_acquired',1798732567093,'host:10399#cea11bb258e84366a370e68474bc1e63',0,1099511627778,'{\"holder\": \"host:10399#cea11bb258e84366a370e68474bc1e63\", \"ttl_ms\": 30000}'),
(21,'plain:ended','record_created',1798732567093,'host:10399#cea11bb258e84366a370e68474bc1e63',0,1099511627778,'{\"session_id\": \"6efc1abf-17f9-4539-9be3-9c2f21ef2197\", \"generation\": 0}'),
(22,'plain:retrying','lease_acquired',1798732567456,'host:10399#babe13de38e7467382d3a02c31054eb5',0,1099511627778,'{\"holder\": \"host:10399#babe13de38e7467382d3a02c31054eb5\", \"ttl_ms\": 30000}'),
(23,'plain:retrying','record_created',1798732567456,'host:10399#babe13de38e7467382d3a02c31054eb5',0,1099511627778,'{\"session_id\": \"f6e49048-8bca-4d8d-bee1-4fb6e6426a20\", \"generation\": 0}'),
(24,'plain:failed','lease_acquired',1798732567773,'host:10399#c518816201144efcb34d3c23ebbcb971',0,1099511627778,'{\"holder\": \"host:10399#c518816201144efcb34d3c23ebbcb971\", \"ttl_ms\": 30000}'),
(25,'plain:failed','record_created',1798732567773,'host:10399#c518816201144efcb34d3c23ebbcb971',0,1099511627778,'{\"session_id\": \"3f895615-f1a1-4138-803b-a546f4727633\", \"generation\": 0}'),
(26,'plain:failed','message_failed',1798732567892,'host:10399#c518816201144efcb34d3c23ebbcb971',0,1099511627778,'{\"message_id\": \"1\", \"attempts\": 1}'),
(27,'plain:failed','message_failed',1798732567892,'host:10399#c518816201144efcb34d3c23ebbcb971',0,1099511627778,'{\"message_id\": \"2\", \"attempts\": 1}'),
(28,'plain:running','lease_acquired',1798732568216,'host:10992#00184d30a8884f12beca0eeff1eb3115',0,1099511627778,'{\"holder\": \"host:10992#00184d30a8884f12beca0eeff1eb3115\", \"ttl_ms\": 30000}'),
(29,'plain:running','record_created',1798732568216,'host:10992#00184d30a8884f12beca0eeff1eb3115',0,1099511627778,'{\"session_id\": \"ba6533cc-83e1-45ca-b5cf-701b7ab0a608\", \"generation\": 0}'),
(30,'langgraph:plain-asking','lease_acquired',1798732568566,'host:10399#241fb1b46a3c45b6b9d1faee6f854b3a',0,1099511627778,'{\"holder\": \"host:10399#241fb1b46a3c45b6b9d1faee6f854b3a\", \"ttl_ms\": 30000}'),
(31,'langgraph:plain-asking','record_created',1798732568566,'host:10399#241fb1b46a3c45b6b9d1faee6f854b3a',0,1099511627778,'{\"session_id\": \"c0487510-7088-449b-96d1-78a18ae46a17\", \"generation\": 0}'),
(32,'langgraph:plain-answering','lease_acquired',1798732569269,'host:10399#d32d95564f5f453e99a98d62a0ef839c',0,1099511627778,'{\"holder\": \"host:10399#d32d95564f5f453e99a98d62a0ef839c\", \"ttl_ms\": 30000}'),
(33,'langgraph:plain-answering','record_created',1798732569269,'host:10399#d32d95564f5f453e99a98d62a0ef839c',0,1099511627778,'{\"session_id\": \"0d301199-10d5-48cd-9c6e-1d076d0e0c08\", \"generation\": 0}'),
(34,'langgraph:plain-answering','lease_acquired',1798732569835,'host:10399#3851368149a44b7d8e2f51f8c85679c3',0,1099511627779,'{\"holder\": \"host:10399#3851368149a44b7d8e2f51f8c85679c3\", \"ttl_ms\": 30000}'),
(35,'adk:app:plain:s','lease_acquired',1798732570000,'host:10399#ee56b48cb46c4bf9acf0f21fef0c84da',0,1099511627778,'{\"holder\": \"host:10399#ee56b48cb46c4bf9acf0f21fef0c84da\", \"ttl_ms\": 30000}'),
(36,'adk:app:plain:s','record_created',1798732570000,'host:10399#ee56b48cb46c4bf9acf0f21fef0c84da',0,1099511627778,'{\"session_id\": \"82056f7c-44b7-412e-a487-742bf37bc473\", \"generation\": 0}'),
(37,'encrypted:ended','lease_acquired',1798732571035,'host:10399#391393c3795f476fbd56816cfd2628a2',0,1099511627778,'{\"holder\": \"host:10399#391393c3795f476fbd56816cfd2628a2\", \"ttl_ms\": 30000}'),
(38,'encrypted:ended','record_created',1798732571035,'host:10399#391393c3795f476fbd56816cfd2628a2',0,1099511627778,'{\"session_id\": \"7b3000c2-1598-4fd9-8be0-5f75bffeb891\", \"generation\": 0}'),
(39,'encrypted:retrying','lease_acquired',1798732571139,'host:10399#8dd37a538086436498c9fe3306c01e3e',0,1099511627778,'{\"holder\": \"host:10399#8dd37a538086436498c9fe3306c01e3e\", \"ttl_ms\": 30000}'),
(40,'encrypted:retrying','record_created',1798732571139,'host:10399#8dd37a538086436498c9fe3306c01e3e',0,1099511627778,'{\"session_id\": \"f0c68644-54cc-4543-bb20-bedd9a0dc3ae\", \"generation\": 0}'),
(41,'encrypted:failed','lease_acquired',1798732571241,'host:10399#576ca0e4b4704f17a26d862f45aadbb3',0,1099511627778,'{\"holder\": \"host:10399#576ca0e4b4704f17a26d862f45aadbb3\", \"ttl_ms\": 30000}'),
(42,'encrypted:failed','record_created',1798732571241,'host:10399#576ca0e4b4704f17a26d862f45aadbb3',0,1099511627778,'{\"session_id\": \"5c116ed7-4093-4e01-9a7d-9bf77c4acc2a\", \"generation\": 0}'),
(43,'encrypted:failed','message_failed',1798732571294,'host:10399#576ca0e4b4704f17a26d862f45aadbb3',0,1099511627778,'{\"message_id\": \"1\", \"attempts\": 1}'),
(44,'encrypted:failed','message_failed',1798732571294,'host:10399#576ca0e4b4704f17a26d862f45aadbb3',0,1099511627778,'{\"message_id\": \"2\", \"attempts\": 1}'),
(45,'encrypted:running','lease_acquired',1798732571429,'host:11073#44b2547dad204ae6baa7922684ab7e88',0,1099511627778,'{\"holder\": \"host:11073#44b2547dad204ae6baa7922684ab7e88\", \"ttl_ms\": 30000}'),
(46,'encrypted:running','record_created',1798732571429,'host:11073#44b2547dad204ae6baa7922684ab7e88',0,1099511627778,'{\"session_id\": \"ba3c938d-1012-47cb-abe7-f90db93da7ad\", \"generation\": 0}'),
(47,'langgraph:encrypted-asking','lease_acquired',1798732571551,'host:10399#939ddf41aa664de4a843a58d6c6d66f2',0,1099511627778,'{\"holder\": \"host:10399#939ddf41aa664de4a843a58d6c6d66f2\", \"ttl_ms\": 30000}'),
(48,'langgraph:encrypted-asking','record_created',1798732571551,'host:10399#939ddf41aa664de4a843a58d6c6d66f2',0,1099511627778,'{\"session_id\": \"8e33af99-e620-4a65-abda-7dc9636940fa\", \"generation\": 0}'),
(49,'langgraph:encrypted-answering','lease_acquired',1798732571768,'host:10399#00f0d5659f554e9786bb70bb9ac0a8be',0,1099511627778,'{\"holder\": \"host:10399#00f0d5659f554e9786bb70bb9ac0a8be\", \"ttl_ms\": 30000}'),
(50,'langgraph:encrypted-answering','record_created',1798732571768,'host:10399#00f0d5659f554e9786bb70bb9ac0a8be',0,1099511627778,'{\"session_id\": \"6621f692-a82e-4991-b9c6-5b1f3a5fd601\", \"generation\": 0}'),
(51,'langgraph:encrypted-answering','lease_acquired',1798732571965,'host:10399#68003fe8755f49a9937f254052282284',0,1099511627779,'{\"holder\": \"host:10399#68003fe8755f49a9937f254052282284\", \"ttl_ms\": 30000}'),
(52,'adk:app:encrypted:s','lease_acquired',1798732572119,'host:10399#537bf2acd3e34dd6b1eef6a5731c9708',0,1099511627778,'{\"holder\": \"host:10399#537bf2acd3e34dd6b1eef6a5731c9708\", \"ttl_ms\": 30000}'),
(53,'adk:app:encrypted:s','record_created',1798732572119,'host:10399#537bf2acd3e34dd6b1eef6a5731c9708',0,1099511627778,'{\"session_id\": \"19600b04-d9d6-4754-b849-188a8255e97b\", \"generation\": 0}');
/*!40000 ALTER TABLE `continuity_auditevent` ENABLE KEYS */;
/*!40101 SET @saved_cs_client     = @@character_set_client */;
/*!40101 SET character_set_client = utf8mb4 */;
CREATE TABLE `continuity_continuityrecord` (
  `identity` varchar(255) CHARACTER SET utf8mb4 COLLATE utf8mb4_nopad_bin NOT NULL,
  `agent_runtime_id` varchar(255) CHARACTER SET utf8mb4 COLLATE utf8mb4_nopad_bin NOT NULL,
  `session_id` varchar(255) CHARACTER SET utf8mb4 COLLATE utf8mb4_nopad_bin NOT NULL,
  `generation` bigint(20) unsigned NOT NULL CHECK (`generation` >= 0),
  `checkpoint_version` bigint(20) unsigned NOT NULL CHECK (`checkpoint_version` >= 0),
  PRIMARY KEY (`identity`),
  UNIQUE KEY `session_id` (`session_id`)
) ENGINE=InnoDB DEFAULT CHARSET=utf8mb4 COLLATE=utf8mb4_general_ci;
/*!40101 SET character_set_client = @saved_cs_client */;
/*!40000 ALTER TABLE `continuity_continuityrecord` DISABLE KEYS */;
INSERT INTO `continuity_continuityrecord` VALUES
('adk:app:encrypted:s','82b12fa2-2365-487e-adec-1e3b21dd4c32','19600b04-d9d6-4754-b849-188a8255e97b',0,1),
('adk:app:plain:s','3ac67257-843c-4b39-8783-01e3ceb70ea3','82056f7c-44b7-412e-a487-742bf37bc473',0,1),
('encrypted:böb😀','runtime-é','encrypted:böb😀:会話',3,17),
('encrypted:ended','29e613cf-e159-477f-817f-cf4ff6c9bfb0','7b3000c2-1598-4fd9-8be0-5f75bffeb891',0,1),
('encrypted:failed','1a0086de-c46a-4353-9542-3f7a5b38d55c','5c116ed7-4093-4e01-9a7d-9bf77c4acc2a',0,0),
('encrypted:retrying','109aa5d9-b768-4128-a379-6a265766c924','f0c68644-54cc-4543-bb20-bedd9a0dc3ae',0,0),
('encrypted:running','1ab18f34-59bb-47f3-8c66-6d64574ac538','ba3c938d-1012-47cb-abe7-f90db93da7ad',0,0),
('langgraph:encrypted%20支援%2F1','ded9f659-5261-4c9f-83c0-bd4910ef1800','14c4a6f4-e766-4100-9673-9711d46aa5dc',0,0),
('langgraph:encrypted-answering','a4163749-963e-4d9b-9f2a-bcfab2a828ec','6621f692-a82e-4991-b9c6-5b1f3a5fd601',0,0),
('langgraph:encrypted-asking','cac990ba-a324-4158-961e-24bb2a549170','8e33af99-e620-4a65-abda-7dc9636940fa',0,0),
('langgraph:plain%20支援%2F1','1549e58d-7aba-4a31-a298-dbe6bb502089','68aa45a8-e7e8-417f-b66b-dd7dc8c4a5a2',0,0),
('langgraph:plain-answering','09d0ad50-6ba6-4db8-baae-7a6b226f0afa','0d301199-10d5-48cd-9c6e-1d076d0e0c08',0,0),
('langgraph:plain-asking','230d63a6-ffcf-4540-9278-d874cadc9eba','c0487510-7088-449b-96d1-78a18ae46a17',0,0),
('plain:böb😀','runtime-é','plain:böb😀:会話',3,17),
('plain:ended','761a5e50-4efd-4bf6-9bce-461f93440964','6efc1abf-17f9-4539-9be3-9c2f21ef2197',0,1),
('plain:failed','ffc8a2b8-a0fb-496a-9273-93f18545801a','3f895615-f1a1-4138-803b-a546f4727633',0,0),
('plain:retrying','e16c709c-ac9d-4c4a-b237-bbf6135ec3d5','f6e49048-8bca-4d8d-bee1-4fb6e6426a20',0,0),
('plain:running','9e5ca61a-79bf-477d-a54e-fdad6150af72','ba6533cc-83e1-45ca-b5cf-701b7ab0a608',0,0),
('reset:é','43aae385-0d9a-4434-99be-6f54c5e3d633','3fb381d9-412f-4fcb-9ebd-f11114df43a1',1,1);
/*!40000 ALTER TABLE `continuity_continuityrecord` ENABLE KEYS */;
/*!40101 SET @saved_cs_client     = @@character_set_client */;
/*!40101 SET character_set_client = utf8mb4 */;
CREATE TABLE `continuity_fence` (
  `identity` varchar(255) CHARACTER SET utf8mb4 COLLATE utf8mb4_nopad_bin NOT NULL,
  `fence` bigint(20) unsigned NOT NULL DEFAULT 0 CHECK (`fence` >= 0),
  `ever_leased` tinyint(1) NOT NULL DEFAULT 0,
  `holder` varchar(255) CHARACTER SET utf8mb4 COLLATE utf8mb4_nopad_bin NOT NULL DEFAULT '',
  `ttl_ms` int(10) unsigned NOT NULL DEFAULT 0 CHECK (`ttl_ms` >= 0),
  `expires_at` bigint(20) DEFAULT NULL,
  `before_floor` bigint(20) unsigned NOT NULL DEFAULT 0 CHECK (`before_floor` >= 0),
  `acquisitions` bigint(20) unsigned NOT NULL DEFAULT 0 CHECK (`acquisitions` >= 0),
  `freed_at` bigint(20) DEFAULT NULL,
  `acquired_at` bigint(20) DEFAULT NULL,
  `timed_acquisitions` bigint(20) unsigned NOT NULL DEFAULT 0 CHECK (`timed_acquisitions` >= 0),
  `written_at` bigint(20) DEFAULT NULL,
  `timed_by` varchar(16) CHARACTER SET utf8mb4 COLLATE utf8mb4_nopad_bin NOT NULL DEFAULT '',
  PRIMARY KEY (`identity`)
) ENGINE=InnoDB DEFAULT CHARSET=utf8mb4 COLLATE=utf8mb4_general_ci;
/*!40101 SET character_set_client = @saved_cs_client */;
/*!40000 ALTER TABLE `continuity_fence` DISABLE KEYS */;
INSERT INTO `continuity_fence` VALUES
('adk:app:encrypted:s',1099511627779,1,'',0,NULL,0,1,1798732572179,1798732572119,1,1798732572128,''),
('adk:app:plain:s',1099511627779,1,'',0,NULL,0,1,1798732570983,1798732570000,1,1798732570009,''),
('below-the-floor',1099511627777,1,'',0,NULL,1,1,1798732565098,1798732565085,1,NULL,''),
('deleted:é',1099511627780,1,'janitor',60000,1798732626875,0,2,1798732566772,1798732566875,2,1798732566900,''),
('encrypted:böb😀',1099511627778,1,'wörker',60000,1798732625668,0,1,NULL,1798732565668,1,1798732565686,''),
('encrypted:ended',1099511627778,1,'',0,NULL,0,1,1798732571089,1798732571035,1,1798732571089,''),
('encrypted:failed',1099511627779,1,'',0,NULL,0,1,1798732571307,1798732571241,1,1798732571278,''),
('encrypted:retrying',1099511627779,1,'',0,NULL,0,1,1798732571199,1798732571139,1,1798732571177,''),
('encrypted:running',1099511627778,1,'host:11073#44b2547dad204ae6baa7922684ab7e88',30000,1798732601429,0,1,NULL,1798732571429,1,1798732571497,''),
('langgraph:encrypted%20支援%2F1',1099511627778,1,'',0,NULL,0,1,1798732566328,1798732565947,1,1798732566299,''),
('langgraph:encrypted-answering',1099511627780,1,'',0,NULL,0,2,1798732572082,1798732571965,2,1798732572062,''),
('langgraph:encrypted-asking',1099511627779,1,'',0,NULL,0,1,1798732571734,1798732571551,1,1798732571704,''),
('langgraph:plain%20支援%2F1',1099511627778,1,'',0,NULL,0,1,1798732565645,1798732565204,1,1798732565628,''),
('langgraph:plain-answering',1099511627780,1,'',0,NULL,0,2,1798732569971,1798732569835,2,1798732569952,''),
('langgraph:plain-asking',1099511627779,1,'',0,NULL,0,1,1798732569175,1798732568566,1,1798732569132,''),
('plain:böb😀',1099511627778,1,'wörker',60000,1798732625104,0,1,NULL,1798732565104,1,1798732565110,''),
('plain:ended',1099511627778,1,'',0,NULL,0,1,1798732567320,1798732567093,1,1798732567320,''),
('plain:failed',1099511627779,1,'',0,NULL,0,1,1798732567918,1798732567773,1,1798732567856,''),
('plain:retrying',1099511627779,1,'',0,NULL,0,1,1798732567665,1798732567456,1,1798732567597,''),
('plain:running',1099511627778,1,'host:10992#00184d30a8884f12beca0eeff1eb3115',30000,1798732598216,0,1,NULL,1798732568216,1,1798732568418,''),
('reset:é',1099511627779,1,'',0,NULL,0,2,1798732566660,1798732566512,2,1798732566573,'');
/*!40000 ALTER TABLE `continuity_fence` ENABLE KEYS */;
/*!40101 SET @saved_cs_client     = @@character_set_client */;
/*!40101 SET character_set_client = utf8mb4 */;
CREATE TABLE `continuity_floor` (
  `id` smallint(5) unsigned NOT NULL CHECK (`id` >= 0),
  `fence` bigint(20) unsigned NOT NULL CHECK (`fence` >= 0),
  PRIMARY KEY (`id`)
) ENGINE=InnoDB DEFAULT CHARSET=utf8mb4 COLLATE=utf8mb4_general_ci;
/*!40101 SET character_set_client = @saved_cs_client */;
/*!40000 ALTER TABLE `continuity_floor` DISABLE KEYS */;
INSERT INTO `continuity_floor` VALUES
(1,1099511627777);
/*!40000 ALTER TABLE `continuity_floor` ENABLE KEYS */;
/*!40101 SET @saved_cs_client     = @@character_set_client */;
/*!40101 SET character_set_client = utf8mb4 */;
CREATE TABLE `continuity_inboxmessage` (
  `id` varchar(32) CHARACTER SET utf8mb4 COLLATE utf8mb4_nopad_bin NOT NULL,
  `identity` varchar(255) CHARACTER SET utf8mb4 COLLATE utf8mb4_nopad_bin NOT NULL,
  `message_id` varchar(255) CHARACTER SET utf8mb4 COLLATE utf8mb4_nopad_bin NOT NULL,
  `number` bigint(20) unsigned NOT NULL CHECK (`number` >= 0),
  `state` varchar(16) CHARACTER SET utf8mb4 COLLATE utf8mb4_nopad_bin NOT NULL,
  `lane` smallint(5) unsigned NOT NULL CHECK (`lane` >= 0),
  `sent_at` bigint(20) NOT NULL,
  `due_at` bigint(20) NOT NULL,
  `retry_at` bigint(20) DEFAULT NULL,
  `ended_at` bigint(20) DEFAULT NULL,
  `attempts` int(10) unsigned NOT NULL CHECK (`attempts` >= 0),
  `deaths` int(10) unsigned NOT NULL CHECK (`deaths` >= 0),
  `fencing_token` bigint(20) unsigned NOT NULL CHECK (`fencing_token` >= 0),
  `leader` varchar(32) CHARACTER SET utf8mb4 COLLATE utf8mb4_nopad_bin NOT NULL,
  `has_followers` tinyint(1) NOT NULL,
  `has_result` tinyint(1) NOT NULL,
  PRIMARY KEY (`id`),
  UNIQUE KEY `continuity_message_id` (`identity`,`message_id`),
  KEY `continuity_message_list` (`identity`,`number`),
  KEY `continuity_message_next` (`identity`,`lane`,`due_at`,`number`),
  KEY `continuity_message_state` (`state`,`ended_at`)
) ENGINE=InnoDB DEFAULT CHARSET=utf8mb4 COLLATE=utf8mb4_general_ci;
/*!40101 SET character_set_client = @saved_cs_client */;
/*!40000 ALTER TABLE `continuity_inboxmessage` DISABLE KEYS */;
INSERT INTO `continuity_inboxmessage` VALUES
('117b62dc082847529248d199292c0ee1','encrypted:running','3',3,'waiting',1,1798732571532,1798732571532,NULL,NULL,0,0,0,'',0,0),
('140db1bc84484fdbab96d07c055265af','langgraph:plain-answering','start',1,'done',4,1798732569239,1798732569239,NULL,1798732569782,1,0,1099511627778,'',0,1),
('16296708459b43a7921d798a89c96071','plain:ended','2',2,'done',4,1798732566999,1798732566999,NULL,1798732567297,1,0,0,'73d0d342428d4341a8f5b1c095adf9fd',0,1),
('21062dc51dc9486bacd1864bb76591fc','plain:running','2',2,'running',3,1798732567986,1798732567986,NULL,NULL,1,0,0,'f2432630829443f38990a7b4c9fd9697',0,0),
('3773f7574d4244938a2cc2e5f921cf16','encrypted:failed','2',2,'failed',3,1798732571228,1798732571228,NULL,1798732571294,1,0,0,'750e8a88f1524ed887485605a67287e6',0,0),
('37b517f9b36e46b2be4ac402cc61c181','plain:failed','1',1,'failed',4,1798732567715,1798732567715,NULL,1798732567892,1,0,1099511627778,'',1,0),
('39b9d7c4c9c94a87b9e6ddee130bb0f4','langgraph:encrypted-answering','approved',2,'waiting',0,1798732571956,1798732571956,1798732573077,NULL,1,0,1099511627779,'',0,0),
('39fefb0f3b174e95a37f3d8446cb5d98','adk:app:encrypted:s','hi',1,'waiting',0,1798732572106,1798732572106,1798732573174,NULL,1,0,1099511627778,'',0,0),
('3a61424512334be18af0749979238b6a','encrypted:retrying','1',1,'waiting',0,1798732571119,1798732571119,1798732572192,NULL,1,0,1099511627778,'',1,0),
('3d1e8d7393db45b7a9306f909d73f5b8','plain:retrying','3',3,'waiting',1,1798732568483,1798732568483,NULL,NULL,0,0,0,'',0,0),
('4097761e35754d34bba66b2c973f7acc','encrypted:retrying','3',3,'waiting',1,1798732571525,1798732571525,NULL,NULL,0,0,0,'',0,0),
('46d42f1353664f39955515817b5ee937','plain:running','3',3,'waiting',1,1798732568501,1798732568501,NULL,NULL,0,0,0,'',0,0),
('5fad1882ba9f4646a227d50c69a0dbbe','langgraph:encrypted-answering','start',1,'done',4,1798732571755,1798732571755,NULL,1798732571932,1,0,1099511627778,'',0,1),
('73d0d342428d4341a8f5b1c095adf9fd','plain:ended','1',1,'done',4,1798732566970,1798732566970,NULL,1798732567297,1,0,1099511627778,'',1,1),
('750e8a88f1524ed887485605a67287e6','encrypted:failed','1',1,'failed',4,1798732571222,1798732571222,NULL,1798732571294,1,0,1099511627778,'',1,0),
('a329252ada8c4aff912fa560ee304f5b','langgraph:encrypted-asking','start',1,'waiting',0,1798732571537,1798732571537,1798732572729,NULL,1,0,1099511627778,'',0,0),
('a894b53a80eb4a29938f6860bf985f1a','plain:retrying','2',2,'waiting',3,1798732567409,1798732567409,1798732568650,NULL,1,0,0,'d4f11307cdcc4972890945858fb25ad5',0,0),
('aa81256d6e594c4db8a2ed0415d96b15','adk:app:plain:s','hi',1,'waiting',0,1798732569988,1798732569988,1798732571979,NULL,1,0,1099511627778,'',0,0),
('b9511de454ce4ded915b6307f728d8c8','langgraph:plain-asking','start',1,'waiting',0,1798732568518,1798732568518,1798732570165,NULL,1,0,1099511627778,'',0,0),
('c378f878b82049b392ffa7d3d62553fb','plain:ended','cancelled',3,'cancelled',4,1798732567025,1798732567025,NULL,1798732567045,0,0,0,'',0,0),
('caa9daeca20240cb84efb2fd0d718c61','encrypted:ended','cancelled',3,'cancelled',4,1798732571020,1798732571020,NULL,1798732571025,0,0,0,'',0,0),
('d4f11307cdcc4972890945858fb25ad5','plain:retrying','1',1,'waiting',0,1798732567392,1798732567392,1798732568650,NULL,1,0,1099511627778,'',1,0),
('dc3f225450304a5aa0d7c5023965bc19','langgraph:plain-answering','approved',2,'waiting',0,1798732569821,1798732569821,1798732570966,NULL,1,0,1099511627779,'',0,0),
('e4754d9b507a4fccb67aa2fc016536a1','plain:ended','timer',4,'waiting',2,1798732567373,4390732567373,NULL,NULL,0,0,0,'',0,0),
('ea104923b767457cbc975c6a5c4009c8','encrypted:running','2',2,'running',3,1798732571332,1798732571332,NULL,NULL,1,0,0,'ecdfb45f905947ae92921da2aa937471',0,0),
('ecdfb45f905947ae92921da2aa937471','encrypted:running','1',1,'running',0,1798732571327,1798732571327,NULL,NULL,1,0,1099511627778,'',1,0),
('ee507e95d03c436c81c392d444fc5688','encrypted:ended','timer',4,'waiting',2,1798732571113,4390732571113,NULL,NULL,0,0,0,'',0,0),
('ee62dcbb53864c00af876d04a6f15f88','encrypted:ended','2',2,'done',4,1798732571014,1798732571014,NULL,1798732571084,1,0,0,'fdbc9df74aa74cebad3d30fe6f50b701',0,1),
('f2432630829443f38990a7b4c9fd9697','plain:running','1',1,'running',0,1798732567967,1798732567967,NULL,NULL,1,0,1099511627778,'',1,0),
('f6a14f61ae1d4495948095ed1103cb9c','plain:failed','2',2,'failed',3,1798732567740,1798732567740,NULL,1798732567892,1,0,0,'37b517f9b36e46b2be4ac402cc61c181',0,0),
('fd58c01356bf4675865e186514cf2e97','encrypted:retrying','2',2,'waiting',3,1798732571125,1798732571125,1798732572192,NULL,1,0,0,'3a61424512334be18af0749979238b6a',0,0),
('fdbc9df74aa74cebad3d30fe6f50b701','encrypted:ended','1',1,'done',4,1798732571009,1798732571009,NULL,1798732571084,1,0,1099511627778,'',1,1);
/*!40000 ALTER TABLE `continuity_inboxmessage` ENABLE KEYS */;
/*!40101 SET @saved_cs_client     = @@character_set_client */;
/*!40101 SET character_set_client = utf8mb4 */;
CREATE TABLE `continuity_langgraph_checkpoint` (
  `id` bigint(20) NOT NULL AUTO_INCREMENT,
  `identity` varchar(255) CHARACTER SET utf8mb4 COLLATE utf8mb4_nopad_bin NOT NULL,
  `checkpoint_id` varchar(255) CHARACTER SET utf8mb4 COLLATE utf8mb4_nopad_bin NOT NULL,
  `namespace` varchar(32) CHARACTER SET utf8mb4 COLLATE utf8mb4_nopad_bin NOT NULL,
  `run` varchar(32) CHARACTER SET utf8mb4 COLLATE utf8mb4_nopad_bin NOT NULL,
  `payload` longblob NOT NULL,
  PRIMARY KEY (`id`),
  UNIQUE KEY `continuity_lg_checkpoint` (`identity`,`checkpoint_id`,`namespace`),
  KEY `continuity_lg_newest` (`identity`,`namespace`,`id`),
  KEY `continuity_lg_run` (`run`)
) ENGINE=InnoDB AUTO_INCREMENT=41 DEFAULT CHARSET=utf8mb4 COLLATE=utf8mb4_general_ci;
/*!40101 SET character_set_client = @saved_cs_client */;
/*!40000 ALTER TABLE `continuity_langgraph_checkpoint` DISABLE KEYS */;
INSERT INTO `continuity_langgraph_checkpoint` VALUES
(1,'langgraph:plain%20支援%2F1','1f20532a-f87e-6c10-bfff-56c3087e980f','e3b0c44298fc1c149afbf4c8996fb924','',0x01D2845B9B00000266024BB2CE5328B52FFD606601450E0056606A26E0AAD60308D66AD29692ED8F0B7E4A6D3FCFCB36F5BC270558A5FE2DCC0A86B9468C31C618705A0065006100DA335FC918E4C4EFED6BD01CFFC1FED83D0B58C9BACB9B36310775F8CC82827DAE7BA285E7AE9FE19CECF6C7AE430C3EF36F5F670C8AFAC3FD99DF5421E984823A3982107B6F0D419B1C217442B111B83A10ADBB79FB9BF70F010E265A9F46520D4C8118B2928B14F08D5150DE53521322045FF6655EB3B80EF7ABC6845A3D928BA07B9CB79928F7A3188F2C72616FC1B8D1C4B8613EABF29EF77C10AAD242A91A4BA47238B0EE49BDEB40BDCA9C2897AB48993E06042A15756FFF89B48803D085F95525A6E56867167178C41B1EF5F7CCE503024A6C437AEE204EDE92C50029706CC89551AA919596439C001A8C5A8E4CF28A6D8E39D2BAB2536A1A3C6D89DA4CAAB19D5283818D2793D285CF07965589D238F4695D5725E5E2C9DC72685D1697CBE5B270A13551EDEBD3139FF92C3D0A488B3649A141D006E1FAEC47931C5C374C317DA882FDEE51FBA1D63EB26B92E386671AFBDDE289A16EF807FB93C918E2519C4C44AE7BC75D9E9E4CA12B33A946EE000699439C5C41C0B63209002F247513EDF10EEFC0F8AB68DF212BDCAEA0DFF4E71631867906),
(2,'langgraph:plain%20支援%2F1','1f20532a-f8ac-6287-8000-de9b06fe0f49','e3b0c44298fc1c149afbf4c8996fb924','',0x0161DB36B40000037A02D28B44AD28B52FFD607A02651200A6298625F08A780368C9D4C4ACC9FD6EEC432933C8459BD180144C2DC78030F9C03DCAC2E2B0384C4B750081007E00FB5A0C014C3DE04BDF3C1CCDFA9587EC6C7EE8F8D27373927E83F4291996266473707B7C9245939FAF2C2848FF91215A8A9BE4AF7CBF50C411D065F6E31C7AEFFA7097FD1C382225F999CD57FEA5E73B9B281F33F9CA474DBFBC3F5747DC3BDC7BA10302C2CF6167A81F32669C8BFBF2D27BE13704898D358A45A61E51DE84AA3C365A3613A1D96AA465D6DA3A1C515A74460D82985B13CD16B385063B6643B351AB54951F4E36B85C7589DD88AD049A81D8D00AD6497135778235040F2CBD34AEE1B402D062AF657A5C23A5B03A8796C384E27A26C57526282E3CE0C0D806015BCB07B6940E8CE120BBD81B5E0C37C426D3E3FA20518C2D892A0DD13037C918CD76CF97D3ECE5948FAFB41FC0F0D44CD30B863504647823356E88C9EA6B2AF2C3D1B889854F87C1A237B4EE5255B7660B54005AB66B6DDCC598AD8BF94B345B6F6CDEEA68B9475924F1689D88311BEB606D62E416BBED4C1C901D682DBA07AABCE7C39C4A8D3B8C22D375B42ECD184ED2A822016DDBB62F8A2AD9F3E949652A819BCCA77EA56D175A267AB0F49C0DD157DE831C483BCFF25CA7D10D86BAB334CCCD8826D21D8A22AC203D195EE94FAE47951CD55D7AAFB41C80057D50A551F159CB3443B82A66C92B587AB20CD1934BBE41FAAF14519193640677C0F4B10D528BD6C6AD1E635AB3CA631B011000C684A3206186F927EE6D4C905728EB8F88A88B011007C1B0E2AB10C8C015BF27138F8F15CEC717CE9C98010641C667),
(3,'langgraph:plain%20支援%2F1','1f20532a-f940-6046-8001-d30015c948f5','e3b0c44298fc1c149afbf4c8996fb924','',0x01CE27009D0000045002304D661F28B52FFD605003CD1400B6AE9325F08A7803685550ED884DB7F7F7A114FB4E0A3735355B3BD932ACD1FEE01E656171581CA62584008E008C008AB8404112AC09ADDE04A91E15791813D7C8BC4A06025681BB779EC1BDD4FB936F703D7225F8CEF73162FE83F366E8896383F78E6B3DA2BFB1939F343038CF855E297E3CEC9F7C66B6DA375C77EE1AA2261A8B115C3766D8493D7EF2EF7CE77A2C3BA8C34FFE6E0D93F9556A5D3484526B83C04CC588CAE40DA1ED72ABDD94775EF3FE21F7C2221248420961D64904196E220D73163B1520F7327EEABD32D35A304715390C70BB4BCAE1D9B2428B28220DCDCA62D40C3FF3A5516991D9ACD8DF0577D759EC31C0F0CF22D85DB62C4A0BDCA722D28CAB29B083A83B5D14E4812634E13A803CD0C4548FAA0F83321F88BAD875D049E8A43C8C09544052B670696F009AF0034D2487A648C1C2541905EA2132A81DFF24FD80808743AB707FD2027B68FA795891865606DC91A3DDB82C16B1968D6698D3A6D6B4D9C14FD2DF59CDE0BEB88142AEECBC17265276D1B022ADAB22AE08904FCD2E2C5281088E2A4410297077528839A2020D5480BC61E988596C55C8BB6AE15BB61C1E0065512D027E7E76B17D983BAD2B43B3A2E067B12E6D2D900B249EAF5AF639A2BB8E90660469FAE89EA393DF7786A6183AA2E9743CD4E4FE244D1B52A52612782BCC62ED62EDED173776CB4C626F5D19ADD8ADDC245D32B6CE77D42B3F79ADB9CDBE58C1F5329BB1CD761566A93AC1E4BD35395B06E7434F719EEC1B3CC3053CB9A87D92620052C335D12E3FFC104DDDE8E7A71D9F58E743D12BC9EEF807E739F1FB07E7CBAF87A10E190040E2941110F646005785239F31D037B701ECF7AC72D92AF936A695C0E40A06B6C9E5BA18168A4334DD2BD2DDB8753205EACF8EED8D497207789E78EA4CC49C02411C84234401),
(4,'langgraph:plain%20支援%2F1','1f20532a-f9f5-6cbd-bfff-fd19b76c4b03','acad420d96ba598c44f7ca7befbe16f4','',0x016128DE68000002EB02F61C41B828B52FFD60EB0145110036288227E0CACE03980218191DEBFCA7080940A0B78167C99163FDA0130A58F517FD0D03D78831C618030E6F007A0079001CF38EC24B9D8AAC96E89CD07EE89CD43345737A6694503D25EC44CBA743FECEF765C2EAC79063F0E59D97344465DD29A2EBFDF44E4D4FB59B3E99E2F9B1149D7A5B5C91BC6BE098AF9E6B7C113988C3771E9A39D213225BBAFBD37BCFCFCE7A7AA46EFB832B24CDDAE957BFBB7F081749B0C0BC5B62DD975D95BB198017BC1D1DB81D0662238277A5C966C035CA8B26BC0BB4148D9B6DB81B505C5342716174E6A813856346118CB47818B56498C343BBCAD95D0EB3C33409EFA254AC9E8D02816A4DDC571F4D5CC4F99DAF687CA188E057CF2F9AF11FAA1FC3CE72A968CEE9771412AADF5C83BF4B57632D740870A03F08A42B11C926A50D7F5B9D6834289777A2E0116F3C72F09DCD070490920E0935078174B71A03C4C1E890ED4E6B71498D212600A8646A0C9DF9AAA47F9892D1B65B5A4A71A25B6B6BACC52E2D955C1691CED80D970DC9ADD6CA9F04668EAB137220D29FC6C8DC8524A206E68CB5C09E34059BCD66A3B0A12AA256CFCB4E7CE711D6EABA77E696DA9352B94334A2F4A688686A8E6B42F56137ABC7F00C66429EF970C33BB4FAD0D28918DEF00FD52F2C8C183C8A0B0BE2C7C310731AC1BBD12373785A769189F2AAD0C84526148E71A2C0C84966403E3207482313CD95612481771D1E914A59447A4A5B0900B4847413D77165DE81F196B0F61CB222EF0A9AF87F3624F8398C06),
(5,'langgraph:plain%20支援%2F1','1f20532a-fa0e-61a1-8000-94085be0e625','acad420d96ba598c44f7ca7befbe16f4','',0x01C626D8BF000003B302DE3EB18528B52FFD60B3025D1400F66E9526E0AAD60308E72C9497D7CCBF90D4C670D03CD9CD908BBC70467DBC19750261A70933CC301F0E810090008E009B5B7048F2F219868F3C09BA3AAA943EBBA9944A8D85A86D28A4307DA3839131D49D3FF30FCD90B6877CEBF61ACFF372B3B3B64DE45D49E725269FF9483F52D65E3D787A379E27D9C6B9BB3659E2B9B952A57A5F3C513838E1E54FCF3526235CC4FD998F1CCB29CF9144A1DB504AA5A6E26A1B4EB1D760E789A8E3D59F7E83DF10881C4662FE3E87A30C403ACC08F2D73D5B2413B389B0B023C298856374940491AB8DEAA20F860185AA2E88225C1FC2814912ACEBEB34832F715E95725C22A24A740C0D8303D565A9EA2A15E7E5708C030A216094D181D591815514D97552F0AA5010B3508EABF1B89A260A041C84FD7E7AC8F208CECFFC4363B211117F7A4E5A24DF30BDA48323F9D0FCD3CF30284C1F4F3E3BDBC012BCB1848BCF5C3E40D17358B5EDB856376AA2FE0436486540A0AD646DDB703813216A30513ECE8AD69991C68D98B33D326B7F0B4B57816C419BB7E8FA5B3CDABB198402A81BCD08B4193A9B17421A66A675E7AD154285898DA384966211E80793453F1831317F89CE590AA86D665AAE98931F1F84F22E625B10D63E6FDDC803489B57C36762EB9C1B97CBE5F26168F6129397536A2E94E4344AA64F775CE6672E17864BA507677A7E8291673ED783643D6DAD0439DC4298EE0B49D1E3D003F4E4CAB5C2F41DA4D3973C8B66E7668827CF38D3F7118C947CF20DA2A9C71D0979EFF8D3010A4CFC2A2CBA34AC4255D7A9D00C2A2046290726A12A2CE22ADC38173DEF028A9259FB5C14E8C9B5F24373384B161100AE84238831207BB826A6E463A29555E6AD21D10F56943072E1A269DBFBA6B563E95B317A0DF9981C019EB9CA15B73D4214),
(6,'langgraph:plain%20支援%2F1','1f20532a-fab7-66a2-8001-87f0271cd6cb','acad420d96ba598c44f7ca7befbe16f4','',0x0188E8A6EA0000043502951FCA2C28B52FFD60350365150016319B25F06C7803C89C545511335B36D97D8C10C162F87026FE1F4A21C4A2D7A0DC7402CFC03330948800960094000D12DCBDDB9F383440CF7B2487642F3F71F88673986737B6D6852B1633152B95791AA0678C9ED908F7D83FF9E6E25EBB6E9CCA3C4AADD5516CB658E9D531F632939F7CB317476FCE26B8CD158E73B0721F6E15ED74AD3C8EAD9B3F198274EFD1CB87BEEF4C9A5DCCE327AF37E6DB266EE5128E626B75949B3156123A734ABE4B532F671F7AEE7D449189E2E863331263F6F960195564DB7D261D36A2EEBAAB4106981D5E04BADB96CCBC447D4E54FE9A07EDDBA4ED9B502B127DDBC258388088A48AA95ED56D9FE5D89FD66DD841A7402B1B7D9538498A6D01CBDE8054E148AACA0209A161F82CCB285890C667D9C6820591705568F52A88EA5991E8AB18E0B3ABC240E04EB87BE819DCCDAC3F79706792618A0F7D27238E8F80DE317A01FBF1501AC4AE16B9168D6E98911D996747173F493F2061D1C885B8C36D211F401402DBCE06D31AD6CDC08BE2DD82DA56A0A4B42D32519B443037A4CB1493718B71778B6573CFF51001D8AC5E04FB0C6FC68598715ED8863ED6E2A8B4320D3B14C78CAB9D93B83D8BA36A61195464DBE5380A1599060931242230223C162342C31275A718B58841C4CF0BD3D6BA1AEC1E22EE9978699AA61F86E7089A196A38A06E8FB9D49FA4E9076C51930B5187020BB96C8F97FDF1499A3AA4B6262EF41DF5CC4F5EDB8483B98DB1C3DC8E995CF9C338CD726B8259B4EDBB01FAD1ABD0975D8BE7D8CF303F3EB9D08F0DCF2CFBE323C47337B819F671CCDD0E48B0C44EB29A0AB32022A9421330AB469FE58824ABD1A4CC4017A30E159906E139825C144717060115003085235201BB38A10130370346C2B8E23413C2A9321F8C897EB0A284111688F9D4ED08BD2BE22EC6C3C1565E987C76CE0013308EAB71715B394401),
(7,'langgraph:encrypted%20支援%2F1','1f20532a-fefd-6ffd-bfff-54ae5e5da93f','e3b0c44298fc1c149afbf4c8996fb924','',0x108D1B5E35845F59DC81DC9ADDBBF1CF4381068A2C6FBD00E8C7296157BBD34FA827639C8B201E0B1AA579475A3C5F62E38B3E41D8C6D997A98F9F00DC195AAF226727BA1DE4D62FEA3B98B29F9A574F3177F88DACFAD1398FDFB3D29F98D8875F3D6AE2FBD115674464C20FAF414746D203E99F55449416E361A02F022FCB12BEE6ACAC8A4876CA0D2F72616168B1A1C1B8B90885D80CC72DE6C349E6200DB011CDC6DBB3183EA005B0614B2FE372692A9DD89F3FA3BB91A0DFC5C026A5485DB296C41F91C92A43A707822ECC8C5AA8CE04D1B878265A4C4DE444CF8D45F69A86461FC3BDD4C72EF55C444E9A6815F3F5B1D36637EF91D57EFECEF72A9B77F2018370EAA0C36099B34C2949009BACECF2A61952931E364CD9435E279B8AE82CA38923D27A1F44A088D42F1A7CC425E53118917AE7766FBF603A5F30C6BB985E5F4094CAF2C215685914AA946B38CD4136B8E7CC10D922EF1FBFCF17D8EA8A2941335FF668235B5BE427A19EDC0133F90EFA4D9DBD9EE014BF9D8F6C4B9867191BAFB08B0414BF43528E63D1B9E34CE6A962C988F4A47722FBDDC9114A2738F2DC74307C17818D8C0B1931560F714F04F0A9022752AB867DE08D4629ABDFA4AB52C8F890FC2C465C6576D2946EA410C0E06A75B8C68B2B1B671A38E696A88A75528AAF7A249187FABA4B09D5E18D6799E03128C7C50B634322F51AB1C6D0217D47131D3DE55879D52466B5F3A920429E40A88504),
(8,'langgraph:encrypted%20支援%2F1','1f20532a-ff0f-6076-8000-725c255cdb69','e3b0c44298fc1c149afbf4c8996fb924','',0x108D1B5E35845F59DC81DC9ADD15487909D1DB9EA84FA483ADBE5A0C1062E95EF65493DA211DCF408780B1256A75FE3F34242A25F6CA26A3DC95187C4D6A6B6C9E152ADF712DD6C7C8DCC6076E7BA9B30080B83B577608B211569B3E9CE25401E6D1A649E3A5E666E32F6E21905229E3CE17CABF58CFA4750EAC962857ACEB3B6DDB20B1003AF5D6ED5C39653629B7F892E2F54762DB8F350EDD7BFED55D5159905B45EBF2B0D27D31CAF3FF008A3393D458D177FBEF3AF775EE2FF8EB7F4D54FBD740419649A81ABD1A19E1E23BAB70041C0C292FE3B8B4F04C690AC213D260F53E26B83B4C1DF48632F3F9085375D3D0DEE6EC371DA0D8DEC895BF65C231E5238331DAA390BAC6E5D41D6483A21199560A46D6F60798B1A822B7B2768EA4517697247950CDF6988329416DC52304E3274164F4CE4CC05DA030108E8773D9BBC64B7E26A8B7520AD6250E6AF560892EB0DEE11B81074E89461C620188B71900AE7703A7FF835AD236D3A2A6F6695371A53A52A05318191CDCD52B9FB39F0E72A22B530813143D4FBEF791DF1A3BC72D7252352B732802AD4CA8448E334A47A8AA3CD46CE8F089C6283A7FD36306E88C698DA31277678F5F62E444D8AB23280B892AA1A0EC650C50FDE8F782ADA3C6C101D0F40D6BE6AEDCA977518305981195DF41E4E82C269C6334738C2A6CEC942C83C33CD09EC95911AE2B58FC0EC4E5ABE59135DC1912CC3F03AC6705BEAB24737AF55297A93208D1CD7273B3F1354E75BD4D9457418C3F9AA3794152C33724BA85E33B8276DA0D98D336DB9FD0CB4576E90F6ABDA4A41ECC2071E1E6EAF8D67501069CD39BB11D2BC7833A44A8614E80F23E9D3D6B5C3785DA6A73B7DCE9522EDD131A8438CEF00996EAB7B49AF4FC9989734C47A859874BDE4A69B62B0AE6E308100CC3AE4714),
(9,'langgraph:encrypted%20支援%2F1','1f20532a-ffb6-6920-8001-4b0fba716cac','e3b0c44298fc1c149afbf4c8996fb924','',0x108D1B5E35845F59DC81DC9ADDD377C9070AB12A8ED7D3FEDBC949314BB6CE61B1FA81D84DAFA6B68A280769262A7D3F8E4FF604F2B645CCB46E45AFC0470D87F2D7882FC95F2202DE34F36F882FFE944A35EC873AA9E4E2D141A408A460B6B3B0619E64357F77B912D4D3179DE98A5326A4C3AD8304AC09038DC959536DC23BE0C9569054599FC3CFBAE206E9F7A1DA69C6DE6FAF203623D0D4724DF19560FF06C667F620454C47F34AE7440675ECBF994263FF23884509749DCBD9549A7DBB71E994DC1BF4BF4E1CD6A17883DC389A20266A3BE35111533124995687E5B30E836EEF3F5CF9BB1DD570D4A9C70D63F9F5F21B5375A4C0F4138F49F4049E63F9424712DE6B18301D012880363CC092C026ED8BB76521074618654DF3423A6949A00118CAF7FB7CDDC9B0B9D5C918C16F0984A3897C1BEDBB9E667CC3DB005F810B3C71C6D3763EABDD3747078CC69AEC07C1A9FE9B4537A744A91E8D4118DD7B2AADC91E1AFA4DBD13AE0F3EC2848C7E211AEFF1FD3C09492A21CF073BF499E0B51FD227F2DFF8E5E3D6BD3A09A64D3A84A2842E339C80FD649C57D8741EB87BA6E420A5D1CDBA2FD22995C489835E0D80C12493D6A05A801327AE9BE229DE82C15864EFC4FC3517C960CFC665C3BFAFE11BE9E5493BA8BABAA4A2F64902AB2C9CFE63982CDB7E7F936E23103C201D6B2E8B875AE9236B9C4013FD99332E1838ED11B1BE4668BC20BB15BAAF0DFB25F6F0B0E894BA61DC01A80FF37C0C949932FA57138CE13FF15F50064E617950FBD602D9A37354724BB30B8F3DA587F1675EBE386DABB1FB5BF2D9B5D88E7523A2C9C0AB924AE45F19A6752E599BB42710E8D8CC4271799D5ADB948249955232BCEF5B97C0C52315A90B5DA9006D29CAB5EDA6AC8BFCA19BBBEB7DB76674ADF0F23A92F1FAF04B853904E7D8DCF5389E577015498A9E3B7EA6B97DB26C32FB4A04BF66499D7DA042AE4C87C1CCC36D6F8C3E5E0671584E3E11C402D8815B72D2EBC1B412A91D2B8BF0F9F2C102D843A03A4CABE4A314),
(10,'langgraph:encrypted%20支援%2F1','1f20532b-001e-6b02-bfff-bee968287a9c','8a0ebf1081ffae391fbb8644b7bcb71b','',0x108D1B5E35845F59DC81DC9ADD33135C8FAF06D21F21F668DD547DEDC7FC07A9A1046E04BBC4E6513FE3392E3179E6BB78EED8B66ED01940BA0937E04F5A098DED48833455653CC3D35AA5B29A0BD228A3073C1858BDDF696E9B56E38DD2CDEA8E1BD268301A711B7EFF7DEF8B3C3493BB8627D6C3B43029E05969F18D1C5805D6CC048ABE555C1D25B27378285245FF0E7F70BFE30DC229878E03D3217AA51D4D6811E3480DDDA32F67DEE134FCCDDD781987296A2C72E7763AA528B5E39E2246EE2491E70AD7FCF9ED30F858DD934B9A9D0F60599731F5CB3583EE15AD21B6D2D7290D4388418ACAC3CB81BBA319A67BFD191F15ECC118F0CF60D49AD76C7AC69E12537EA3EBB9F3DA798926B48C67294E564B59DDD95AAD93CB9DE6A4B5785FAE2CD7FD01F6F74FD22FBC1CC959F6D5BABD31A31BE54592FC13C5B72DA32F92EE22C443DC977606BD91CF1D47474E60B8265AC8829A9F5CE05C49E2483FD49F81FF90D103958F8F6D07D857A920C20B9C29158FACD2513851DF523F441A3E7F82518438C1EA77AA766C254CD0456117DBB26797F65E8309D5406D5D8F506BB551624CA2DD4DA8BF6AB168AAE958F44F243085950C805BFC32E66B797FB6ADBE70B890430E397C7C3CA5C924215CF250620C9BF74E633F99761559ED08439540DA004CCB3DA231B1731799AC706EF75B0BCF3C9947D62F355464CE2EB6D7FCA48A2AB5846F6C01C5E0F033563FFDBCD65BEDCF6A6849FB19F0011961247C75A002E8E1C117FC3DAED70BF5A645F8BC8845C10D97883C54A467D9E91D0746F386F4CE5B888BBA16C2DCC7BCBC38690E807A1F1610110ED3BA32450A13E60CF5BA26D1F56CC45DBDB7DA134155A382F040E649158429F205),
(11,'langgraph:encrypted%20支援%2F1','1f20532b-0034-67ed-8000-de8496a0b67e','8a0ebf1081ffae391fbb8644b7bcb71b','',0x108D1B5E35845F59DC81DC9ADD3186F3ED0FA3554680F275AF994F061DF31E3BAEADD62276D93BAD416E3C7408C926E1CA7A3BFA60C5B96AFB95D4D2E63F45C14EC5E4D9364CCD5A4029577B1E0F65343F71BE33B9C6643CD2D2954E8E3251BA3B47AE9E11091DAE8B290E3D4E4B38B91C0B77F9236D81CD3A2D9436A78E211BEB19476486429434FDE16E60F195CB258E013A0B81F605C74EB9575C8326923E8125EE974078D98F9E8EDF97C5AEF9996958D37CD45E08146F1A7E6AC5F8C89FC3A40578505ABB2BF2C8D10908D4CB721BAA3B26A4E3F46AA979D0C24AF39F2F8C5F162CDCAE4B032B3AD9E06A2DCBC8696C8B93520B8F8B0F676BE5258F16BCD589145EE125D48670AF2120E989C84AAAEA31220C2E1B4C4FC5A970385796BFFFE95C3A97EFB90EF29E056B36C5B445B4471AE04959030786BA0B4532AC965755B1949CB45411507CEF4C726833B008596B50E37C35B0F3D8B722F0E342603302BD8EACF0326AE0C7E2267AEB701BCCF9E60893C6C71E2A4DC5E91D23949003AEC94AA9936715E6E9EFB58A5D34E580D8B52CA6283E8031FFF0767C1A718ACAED7B475E4899A737F6D543ABE151828992E64AA8E112484B3DAB65081A1AD3ED199AB737F6A717F0F5037F5C8512216F52DA6919983819AB6D474EC35857F7810D5B1C232971CA3EA6368CCA089DFD37103F931E5B0C077E850BE5612E647419DC6B18B270F225FA08387D9756F1136CF0B3E00BB8038E961ABF9DCBA1A3060BA10F0CBF9CD501324897BAA1E9B9C49C82E1ADB6052A9D28EE06216085D7ECA7079E53859AD660B58D758548DF86A9C8CEE0E8A586F67B07C1280195AD78B666E64C0391084A871E090D166C0810FF0CB268F308FACBAA95C696E3B681E8205FAB193F79712951510FC87D0151A2338886ACC42276A4F75AD73B88B1756DBA07393682CAE7728D1B1A288579B3A5192157B1ECFCFA98381EC2A2117C0D0DE8AF4A78D0443535DC6ACEFDAA41D04674974C4564771AFDFFA1E3B37E1E17),
(12,'langgraph:encrypted%20支援%2F1','1f20532b-00e1-632c-8001-5f50b2f6b843','8a0ebf1081ffae391fbb8644b7bcb71b','',0x108D1B5E35845F59DC81DC9ADD2DB811D76A105F1696D49A47BCA03D683191E0FBFCEA6FF7C88A97D33AF1AA9C23740DA5D98E1A29D3A304E60D6D25A598EA6E60DE7A7964F00A5B817DAC096530506B0033F0F4DCD65720967A5C6E59CC072DF5D8CFB6366CB1297110D1658638556837EBE3582301B5425EEA3F07CF15225D9273BE21424AFE598E5B243CC90F493B1308B912976BDFC061FA2D0DC0637D5FCAF7DAAED789831C64FF6019B83F0BDB7B89C14965E5FE8E1610212A7824EBBBC556DC050DBEDE12D845FDC4F5ED34559728D0CEF0C10AD394564EEC1D5BBB2B461347271490B6F8ACBE7446C36BB341F55BA25F4FA9229899CBC41EFB070F7FDA6B6422D1BA27E3D0A0D05928911DE5FFFBC0656D12D82C397857CD1443346895380094429C89036BC7536E8CEB5C65C3947BA7512F92025A5AF51C7C7664EA1960E96564C12B4EA81B000944C90A34C42E85949C1D1B4AA557F305BD13C26AF1319CFF54F83A461DD5D39D4E063D672242922AD800E6FE189CE2C877942D061418D0B75683F1DFE2FF51129386E3A7237BE921A7F82DAEC026AD40E022D6A0F2CD614F9146AD948276EA62D0EE8018BACA9C03AB3BA7CE7E4EB4E4634BF1F3A14D5C283975A091F9434046652892309C7FDEB4242EE97D3512D6BA056D5BE62292E5A3E5F53FF541C48E65BDA238ECB550F1A01395C51080D1F22872D967BDC52EDFC2D8002FD48AC8F5E56835B4F32A05D5712033DE1B52ED2AC9BB1882BA23DED368B2BDFE7D1ED1124781B17FD596A200CBFACBAB0A1F1771CDF4FC6A06CEF9A7E8F6488E65C3754C96FF3F084AC001551A197A05D39B2A7F219762F3EDEA276CD071231F2A249F50CD60C8DFE15807D53401B089B945F7200855E1709D935035ECC080F3210DAA0E9051665D8BFB00D7E57F5F7119EA6BB0C81979FD416F04AF29298D4BA6EE4E0A0BC1F48FBFAA46863D68F91862E0968A435D59C9DB21AFCCC7FB9997310AED3EA95BCA2EE92C8D6CA735023B32A067E36A0C4C5F99ED8924A7AA24200781FA6097A59A2CF65E37F1FD6EC532D9F3D066),
(13,'langgraph:plain-asking','1f20532b-19e9-6000-bfff-00716d5b0d3a','e3b0c44298fc1c149afbf4c8996fb924','',0x016969217B0000027B024AA2FF0028B52FFD607B01AD0E0066216E25E08A7803E85881CFEF0A44D8EB08380660E02F757D47737A68719AEE0261A70933CC301F0E5E0067006400098EEAEE958F6C7D8228F9D0F3934DFF01FAB414CD33B279B83DCEEA7E72C92B0B0AD083A5889A7D97FC95DED512FAB4E4127DBEF20F3DDFFA4439A9CB575E33DEED1C2F8103EE457CDFD721EEBD09C4C31F8CE816C6B9CB871F7A4FFC87CDEE59A30B33B3A119D9A913A5474773ED015589999417466BAD11564066328B7851ADD168A5112C3B0CAC4074B4158EC68A9C2447C6342D2EA42A11499524417A345C5B35CDE2B19AA3854DCC7238C8AAF68A95C3152D361A2B30F2ECEB201058A644F8D037012580C1EE17B323089BB73A9AEEDAC2B119D3B59940A7DAD329275F99BC42B16EDF55EEF062F6F7640CD7A3F15D5ABE1395D7AC81460078BB5963AB7DD9BEAE4135D372FB60ACA3EF993C76A2BCF6C1DB49355B7D34DD3AB6BC3C53D71DB20BC3855B170193C964F28A03CDBC8E96D38CE11A2E8A613B2FBE74A8C50072B5EB865730F4A529A212DEF00FD04320A944A7280482765E963ADC20566170B4F0405B3120F66018D2C0756CDCB518B47B1AD75A5B4E9F8CDFAE796AA73CF5593876D1ECEB68999DA81D0800730CC89511078BB58409E7906D79572864FA732331861905),
(14,'langgraph:plain-asking','1f20532b-1a0f-6b5f-8000-a3721fa21730','e3b0c44298fc1c149afbf4c8996fb924','',0x0149BD2C660000036B02017272F828B52FFD606B02ED11003668822600A978031CE3581CECFAD02DB2D71E2891B09F03A5F845E8280DCD6C94A3A98AA8AAAAAA620571007B00790090F7D21FA07E66FDCC43762EBB537CE97B69417F417A74FCC812B2BBB779B7E4B0ECE6330A09D277E37792E11EFB339F1D5EF5C3A106A05603C771DA506B850C518FD0B19BB97CE65FFABE737976318FCF7C75001A9BB9C60238D9506B0D30708F860C5CCD8D415BE7A9966B5E7AFEFD4254C5D3A8D1CA83C39644594E2D0DDB88D2E1236ACFB31B0571D821A6D01E76B41313B584AA32F82C6EBA1FD74220E24A417AA5049901654ADC43FD7053205EE8565D8F7A187C567A9B09BC2295B0F023CB1F2271A129714D04F03A058FEB70403028247835E4E3AA34B09BD6EF56EA775926F0769068576B3160A968E619EDE233971758700996E9E6B21AE22DB848891B52A6BA96890C3ED966B1ACF960283847862B55610AA63807021AAD5ADA562F47E3C2DC210E1AE7D038E5C9321761110494E1F072B4F4B1BABCC61D62CD443446EC590A0C05541CEAEC26A1C4FD4591A93E194631679B38AA08625B7D5E91898B286E0997CBE5F2612819B96C728944256F8FD9D48D8C14259BE4CF5CB00CE992304F9EB1D28FE4779A7DF20BD2776478867D1CB3B70526460521C1B008E04D7782F1ECC7ED1AE3F61CCE4E338BBDCBD96163B5C7A1E5E6C9727DAC062D832E758C3AB4B48DC2171305AB78EA58EC4954694866370BE6E8142F721000B784239C18EA086C7C428055D2B80A11567618948C0C58514B9810056EFF9EEC3E3E56381F5F389362061884039F01),
(15,'langgraph:plain-asking','1f20532b-1a9a-65c4-8001-e92f8ac13428','e3b0c44298fc1c149afbf4c8996fb924','',0x014DA6F8160000041702CBD5A4AF28B52FFD601703951300F66A8A25F08A78036855D0DA7677D7F7F7A19441F0A1E227976BA19B4EFF678D708FB2B0382C0ED3127A0084008000A2F58D0FB79562004F0EF8D0334E77E8FDCA8F5CA39FA37CE83B2A49BF01FAD40C4F74E41DE45D976812ED8D571614A0FFCCD07192DCECAFBC5D022ED6DEC5018B3E586B1107AFD9CEC1B3A9D91B1A7DE51FFACE35EAE8A5365F79046696CB35C2C34F3F5C6B11078637CE413FFA1E365E1A8BBDFBD077E13704994BB3657B60144382E3EDB81822EF993AC94475EB733554335C7DB25E2B8DC3CFB4C9A6DC2088374882E16456B0416ED11C59B9D589D262A3584818AB15B1F2C66CA5D524E4834824598C4D5C62265E29415E8013C24158ADD68D44AB9CA48A43C83A4C48961349562312AD3B4A56C324169053BCEE8970451899B5DAD08AD8F0924401BAD3692F5F99FCE6EC53EEC619D748E6D4266FE785B531A33A10A3F81D684496CB9B042B170FCC5C9C57B9C1CADC1E9441574E251F334D319A87991CC416EE3D19430470359B157095C49A473A9F9A656E7DEE75A225CB1A67251F0888486CD92ABA6E8B4A5A6CF226A9CA86C43039B02AE01C04D5391FDED4A9E4E1E344B6099309A4878FDE2049D54C4F133A5308E4A66E6C8EC43E4666584A959FDD2B934C8F5D25F5E3150CBD79868E467F7C03F4DF497E03F40EB29BA606F92B93171088169104698113446BE5D2A2E108D6C75833E6C06BE1E4C55A8369FA3659DB066FB13AF856CCDC64A56D904E47908CEA564CC11F0FB5C78C3749B6EC9553E834180040E29411102C46001E85A32C1880D8FD532063801808BC7B828583725C450BE38B0D2F99805F370C766F9377E3C0C994A23F3BA03726DF1D606FE2A9332766804190F119),
(16,'langgraph:plain-asking','1f20532b-1b21-6ada-bfff-fbaf86799ae3','ebdd8ca3d2143fff5a7de5b56ebf1892','',0x017B7EB3560000030C0229A943E728B52FFD600C020D1200B62A8A25E0AA7803B8B56F8B891E51D21E1E4FB3F49C43A836AB8AF29A61D6AB2D20384D986186F9707B008100800008D27F9CD5FDE4945F123ED13C0EDE3A01361167F0BD09E6D9D081D19146903E344774D2B7C97FE95D35A54F4D4ED1E72F8FD80927E17D11F43D9AE14E42339B738769BCFB3011826304074169E5E302A7BCF47CEB13E5A5367F7987EB28421C12A0F6400604418FD19F3E30B8F130E3350E741B10BFF4DFF80D015D6378627638542B3D95AA34091DAC4E6D0E6893D7D36DDD983783329779C4904E4295573A405A2395198C8DD6C2136995D4A291B34D8F020BEB302D2CCAD45ED083BCA047C0B14EC80B4FB28BE1A159ED1D2D863B5EEC445AA124DAB75110D05007F1A57F0E1CD5DE2F2FD9FA0CD1F2A5E7279B7E83F4A9394E4EC9E6E2FE25215D6620F6AC63B863C75AD9B5129099E10169C2EAD917DA324B55DB0438D81D73B604C27D2BB4E9BE351DAB395E9B0B74AA3F9DF2F297CA2B142B0762E61631678391A680391820B6E54B5579D518E80480B9AB31B6DA1B0EEC3A54B52DB711C67A0223EA63A9EA6B23CC9DD5B3D568D36D83CB4D44791D2A3D516CBA55E0D901954AA5F20AC5943B6666B1C1C8E16353B8D09653CDE916B04A813B31DE78E8A51072B5EB855FB0F4E66444297CE11BA48F44528A4ED148E41BA4473B374D2DEE5F2AAF08330B87E485095ACB09338733B020B80DAEBB9783F66FEBDA8BCB69A4F1DBB74FEDD5A7464DC78EA475ADCC22A9CA51363247C7106B9D168EF4D176380600730CA8F735511EB2CDED0AE5FD7FB614FC069602),
(17,'langgraph:plain-asking','1f20532b-1b44-6625-8000-1b936108c000','ebdd8ca3d2143fff5a7de5b56ebf1892','',0x0193B9B50E000003B802823C455128B52FFD60B8025D1400F62E962300897ADEDC1522B6117AD212DAC342D32F4355BDFFCCCA65C448123623B0F4FFFF871084008F008D00DF673989FEF42A0A17D20D933D8740BDFF92318696C63BCFC23747882EC3141F27E9CD7F95CB7CBEB7E18140DEC10504C1BEF08F3F4BD610F3A71CBDCA35788881FAB79DAFE1CB6720BEF8FF994577DC2CDBF0B3E18360B47E31F2D31BDDEF39FAF82537AF7231C61EC2F96176CF0BC6185A1CFD3C4BD3F4BC74CD385883F946F713EF4254279DB287A1EED681C6935A410F3D867B686557A98A8FCEE15AA5B66BA4C5A5AF4526520BC42A4D57830D30B61B314862C2446A8110ADF6CAD27895D464798B8D8B03D3F548D3951E8C98A4D1624E3390ADE788E573814912DAD562F192601163A5F16234B6C7D64140534F78A3DB3CFFC1FB556EC37394F1286F743FCA42EE427421A678A20DFF437F150584E8061AD35BEFC021FCE3905F5E657203126627F3F68DBBF2CEADF4A100E7981005FE81AAEF61E84EA54A2F5A69A3956C9EEA6CDD8969AEA1555FA8A87C16E855C3810AD3870AC6835B73480099C35A815749CD81A483A16A9BD7EE9C1D126971DD4A3E2B2B60661185999D58D943CBECD883F4A9DAD633A67B237448E0A63E96AABE76670ECD1AAFEE8DB716E7E91D93C96472495235538EEE8FB19A90A2D10989426FF2B45F65E2910AD30BAD028F91D81C5F2579E42A3ABAE6293ED21FB90BA5EACFEF417ED3E4A10F9032C9C194E983F16AFD94397E713112EDA6BD10633C9935E728389E9D8D6347F7D142646CA2BD24D7D6355D7939071B4232808DDA884108B62C9C38A355989DB4B86EFD0ED2AA555FAB38F8C8AE7A63D31D1B1000B384A33018C0C48D5EB4BFD788A04BC883887B766FF366345CD3698B90A56F9BE835E47372043871352E6E2B8728),
(18,'langgraph:plain-asking','1f20532b-1c03-6357-8001-d6b56ed90661','ebdd8ca3d2143fff5a7de5b56ebf1892','',0x01950C4D280000043A02E7DA301B28B52FFD603A0335150046309922F06AF8E8BB6A9BDCDBCAD8CE0ECFC0506DF1C7449FB0579A262B5404C94436918DBE8A008F00910025E87FE72DD2C0E058EEAB3C2CBF6991068BC88B823D472872F313BC784627BCE10C8E5D8CDE49867EFC16B1F75E8FB8582B4DC7C965B2D6C9B27474FC262F2D62033C424174AE61B885275F41F0C4FFAF24B9DF2569023E0EF80A85D3F81EE39BD6B1DFF3F2FC221F2D62B1D6B7E1BE66BAE6127C2F220960149D28D7E3A46785B95981AD6339CF3E040DCE4A6CF16983F175CAB6DC443D64C4DE75596B102C3EBC0C7AB729D979893D8D24FE317C670DDA4C02DBF2C2A7E50486E078A0BD5C95C2FBA3D00DED2F5240F0A675E3E7DB62044D9B02C63D0268EB07DAE6FEF6EA15A8C6925035C88FC2A402E5485C7BBDDE765C8F529F6F2FC0C6DFE9602047BAB38E5DF43F79B788053D2F17A7681DFB4B15B50F8E45478F0C9A7A297DDD0E38CA398E7ED1220F2B9050B4D2127DB829A503B83AB02D65308DA472065E12D75992C703A6A46D6A24F9B23A7DA3E3D29229ACD17796E215CDE5F000E0EC5E063E0D73A608F522BDB06D6D30D68F49659A46489C5E642D8D44EF61FD5C0AE3E0946D99D34F38655A23D40D7560AC18D6589194D8BB69D4D483874B2FAC632A77B07378144DC4A991C4AD018FC7E361C3301DC1933B24EA747EE466F7622F2DB187034AA9A0DEE3CCCFB0C8630BAD71EB26836D91C01C7E1A728645B26347D23BCDCFB00F62EA49EE0CFF38F2CE0B3C956301AAF2C2B7570F558C57D88BC48AE5ADA3141FE29C3156C63183F1CBE4FE4D08959A58B76363DAA2899B5920A0BEEBA3D002ACEA20BE58ADB18753A63538FE342E895BAD03CF68A40E62391700358523A8C0DF099883C752280B817871FD5E23823E210F22EED9BDCA584303319DBA08A1771BDCC57838D8CA0B93CFCE196002C6BB2A1CB0ECB6473803),
(19,'langgraph:plain-answering','1f20532b-1f01-6731-bfff-98b608d6a1a0','e3b0c44298fc1c149afbf4c8996fb924','',0x0170860A300000027B0277CE3D9328B52FFD607B01C50E0066E16E26F06C7803A066EC9B8875662BAE83ABDE55021773D4612E9CB1FD001148ED3C161687C5615A025F0067006400CF36F3F6CA8B3A979E397EF4BB4CCF9F88FE24414829EAFD696EA799973BF28A4343F41E099A10AEC9FD0AE72819FD49EE482E5FF98F7EEB5C9A7BCCE42B5FB3CD0F27509F4D0052745DB7292C13F0286CEDAC625B18A72E9DFDE839F027028DE65763FB309399D7B8A1D2944307E17E92A52D0BD343A2855A235A09231E3168196ED721751A30EE285909A0A35FBB08EF28311CD8C23258C0B8CF8271239AF59030E8546F181E124848598845492C5CB757F04A54904A17E1F54448570702C1223DDF47DF04248082E615A345868C933858E6D8A2A517B3758C90CFCCE5738FAF4C7E6040927515A9BF8AD11D7441548F465761B84A13965C0D730160B37A3534CA97ACE3D9432F0C77C8DABCE820894BA589EB90CDCAA9D12884E5EEC8F002491B77C6EDFB164D521093C964F2030B18A43A183E2F468BA82688ACACF6B2991484B7519E235EB1D19310D08CEC889F88FEE1E18CE4D37C7830F926C9FC69B1DF540C297BD02FE3590FC68071501D995629C6E41CA6752AC32774EDCA310EE51387428B961634BA3A184EA549070800730CC89511078BB58409E7906D79572864FA732331861905),
(20,'langgraph:plain-answering','1f20532b-1f36-685b-8000-8254bcc89355','e3b0c44298fc1c149afbf4c8996fb924','',0x0154B46C330000036B0205288C2728B52FFD606B02ED110076288325F0A8780368C77B74912E22993C04650620F7AA4AF2E7684F9F64873CB8851E914D6413790973007B007A007872C28FBE713C75F35FDED1370AAAE547EFA114C827440F31C51375742FEC9D47D924EAA5BF1C18440F9AA27A92DDF47E79BBEF76BAC73AFC810ADFF7F1C265009CC2B510D34B37FACB7FF45EDFA8EA95DBFCE57366A0A777DE64FC14ACB54F81E7C72938CC770B1C33D9E2EF7EF49DF8090153479912DD0A5D0D25687A04CAF64A691C86264EE6928721DE2687A6939882871CA3A958C92353628F7957575F8C46E34DB4AE8A025E031309A11B2B6E171C2BC8B6EA72BA06446AD5571A75392128EECAB67840684742E8B4E0D259E062AC0D0163728ED53DAF0AA181E9D58A1AC18A15451A35E880BAA51601012BB7D890DD6D8857FE5279C3A28B6019BF15E68E70D19553D91DE8CA2D8AD863CE360A85D38BA1F8AC8CB353829B600A35E0B99AA5B4CD568CF6911B3C34DA6769DD2467FB83B0C7C1C938B262B435638E566627392D3D344C2EA4149CF3243A07C45B642ABB083D249B330E82319BC44A3C0E1D73B57A481F14954AA5F2241931BF9D76D10989C26EEE9437B2B38CF4B3FBA552798341C2B6C38B905BF20B8EDE3C4535F5249F103D78922AE999E60EBBA1C158052E062E18F5DA118CDC2F0D36CC1E5A4C5F33CC8515D3C98BB56C69FBE66CDB8CF9480D80AB657292D2B649B7902658A25BAD45974009EEC8F046C1181E0F00B784239C18EA086C7C4200ABA4FD95C50625230356D412264481DBBF27BB8F8F15CEC717CE9C98010641C667),
(21,'langgraph:plain-answering','1f20532b-2048-67de-8001-3292ff2b4cf5','e3b0c44298fc1c149afbf4c8996fb924','',0x011EA7BD1A0000041702F06F801528B52FFD601703B51300266B8B25F06A780344CB55DB0C66A404D780F26D1078DA80CCBF96949646E5C3C6BC4136914D6455027B008500810017241A2D907CF6AD1006F0E4840F3DE37035EB4F9EDC1905D5FED07314B2FE03F4AB299E28B979B83D0EC925CAD34F1A18A0074D513DCB6DF26679127B6BA6C109C4BD3781D04DC24138CBA7AC264F33FAC93FF47C6754E53D9B9F7CF36D46E3EFC30F5E10CABD0904F7021C4482B918A1F1D25CFC290FBD27FE434E741BAD5BB3856B609403C1C65ABD1CA2EF993CC84479EDA36C686636FB68B9ADB60E3F932E9BAEC310730E02669799810EBB6553B3AED989CA6393AF7E5197588D5DAF180A88C548784492C55C858EF4C66B05A5CB71C04810ABD652A2D1EA9354750C2D8B0492E544929516B4D66341B2144641E138C74B3919D7639159ED15ADC715036D8790D7ECE595F74F22AFBBFB74DD3864FBD03AB6D1B8F3C21B99515E88515B1948A3DB691C04EB8A06662ACEABEBB032B90675E0F5A96F32CB14B37D98B9436CD9DF93394400CA763383CD9678FB4A076433AD6B1F4571A225D332CEFA1E08884A6CD12CDAEA8B4A796C340E52F5545A985D5819744E82F21C1073ECD4B7F8049188838B0D9E96256BAEA7099D2B146E33A7BA2B3170A1392C9DDDA7F74924F20202519649CE96B9F10986DE3C4535E58D7F801E3CCB7F805E2DB969E6707F1279018185A23D6028F0C268B55B52349B61818B56C35D782DBB54F0D6605B561A2DDF06EBB14A005BCCD465B5710E2F478E8CF25A0C61371E4A931AE620D9A203180040E29411102C46001E85A32C1880D8FD532063801808BC7B820507E5FEF11D86974CC0AF1B06BBB7C9BB71E0644AD19F1DD01B93EF0EB037F1D499634E138231085C8802),
(22,'langgraph:plain-answering','1f20532b-21ca-69da-bfff-444151a725a1','7824581dc36a3c0239c3cf706c4da471','',0x018EA0867B0000030C029527643728B52FFD600C02151200B66A8A26E08C7803F8D0D2DDCC55CD75DDF1B112A74A65C14CBD6B40C2326CC5E9400CD78831C618030E7A00810080000BD2775CD5DDE4935F181EF2F6C35DCFBBD17598C6DA0086778A0413F0D805E9BF323C257D97FC97DED3527AB4E4136DFEF256C1A1CE5174DC7A1EA3B9AD194EA135C379BB6336A4E03782AC44E1E1039FBCF47C6BF3E4A42E7FF9464357A11BA8799E87F13C8F6374172518BD9BCB70D781ECF59A97BE0B3F221D6B706076B41323B994AAB408690C6222760832DC104C967D440EC84CE6B0816C63172D94E06E10059183D0B1E2862162929A1C3992E97060C209C68427E384572C5AF781205024A2D5482216C403C3AB0D31840D2D9521E26F8CB67518085C2A01BEF44F829F9AFBE5C7ADCDEF245F7A6EAAE847488F96A1C41C3707F72F0C015BE4E0794C58B5E1A6E28845291033C40372BFEAD916CAB24A55BB0448D8FD72F608D13A0A94E99EDD4DC51C6ECD061AD59D4639F94BE5170B8AE65DE5062F677B11E6702134BC2BCB96AA32056B9C0C8046B35863A7FD6A5ED75F8A65798D9A4633BC88EA54AAEAD6A8D1CCEAD96994E9D5A1E51B515C87480E04EF46197876954AA5F28B0523F7ABCCA0A391BF47E660A12CA398B33D5C9583665EFC72A7E5F0F1B4EB875F1AE94B49784EF8C34748DFD0804E347A36347C84F467E765A9C1FD4BE517E38AD551B49A82153B5F04C121980AAC43DBACE59CBDCBB6D5D2321A61DCF6AC4B7BD5A5D1DDD44CCCE2256EEA46667514F16A2198C2981050852A3B010600730CA8F735511EB2CDED0AE5FD7FB614FC069602),
(23,'langgraph:plain-answering','1f20532b-21db-6cd1-8000-c45662bf297a','7824581dc36a3c0239c3cf706c4da471','',0x01856EDC5D000003B80206CF031928B52FFD60B802551400266F9624E0AAF8689FF33391881892FC58FA6FBAFE57172CC94A50426E95F74240A70933CC301F0E85008E008E00B57B8A164B6FD685A13E1C7736E6381CE186B9D60630BE1F2026C0B10A52EDFE072145FE7D5DEAD50F3EE8FB5CC771188EE336A37B04319A47BE377559976A0FFEE9CDA17BCB718CDE5C33FBA035B339DE19FE1C3C8E1E2BA1FE9378B34AD5735D42FCA87F5DAA3E4498DB18821E8733D6DA00E6760E31BB5FCC6CDC3C1673B74AB57FB521384A6CF119B7E7610D2570B878156C6F6B32C835EE334169F0D15A138279ACC68C3587653376804E88EC58841C5AA31531A0B68981E3E0ABD27C27308F0944B53930FD1120323421B21982399D520B3B080B9404AD4B3AAC09E3CAA9FDF2C47E166502731746DC568A019C80BC2A5507F210BDEB5243AECB0E3256A9FA9212A90D528DFC8F2C43EE3D5E1706052958A35CCD4E37858EE8AE237EAC4BA50A30FE162FD6C188DA486CE4DE40F6401C14702880EA5087B53331F2AF32C374826DE78369A485B3F0A2BAD7A0F81DD89493718DCFBD46C3B9E87A4C0037B357013F459C71E2A33B2F6C4BA37B1F9358651A2A422865E02F248DBF20AD717BD5D7288AA99F17B6AF8577E83D262E4A744A82EA6974B372E1F033C2745A655B954AA55245F1FCA62E236FEDB960961219913CFEB5B9EB52A954018169131B7FF3AA82AD63600F7F8A5A52172CD54F7E10D34BFC7872B24344FFBFF6B80063911A38163801CC29472C1EEEC81D23C5F0E6590D172FCE9E46A6EF8369FBE00D56DB1A2DCAFA2A701B2BC782921D07932DECA015E910168AD05DDAF85BAC320DED8A09BDA89E36145C12513BC4020F00B384A330188889ABF41A018608846071CFDA6DDE600D4377DA22BFF46D63BC86244F8E0027AEC6C56DE51005),
(24,'langgraph:plain-answering','1f20532b-222e-6098-8001-ce14ca084e4d','7824581dc36a3c0239c3cf706c4da471','',0x01B32DCCF10000043A02EC910ACA28B52FFD603A0335150096309A22006B7A5EBFB4566205E953520AD25270D57A8E8B81CD47473439CFBEEEFFFFFF0F2B8A0094009200E28992DC87FC220A09D0ED9ED51FF5E945146EF37166E7EFCB4F5E12C5F7839320189C005DD01419E7E7A6BFC8D587277F3B3B4EC3F0042B9D3BC9EE4AC3F4A9462F72F1C1377D39748FBF2FD19BEB641FB44EF6C77BC29B83CF4F83A1D58B0E9F5EE87AAE51862FB57991DB19CF20B0E68CE279A2608C48100F76129F734E765E1A9C3FE542B78BB72189A9B78FC2A11BC3D567D32DC579F949ECDF943B0C73B70E30FC6B043BF4168EA1955B4D4C7A6C141E46982C26CABA11CBAA6F6D060C91543178E06AA2D16A2094155B901988545B29D158950989F2B24D8B0352E54452959252B52EA46A610EAEF51C2DE5CC2C868556B558AC18B068B1D15881E4C331A510C80927BCD0651CCFD0FB2297E41A0519E585AE47D9C66D806EC30CCFB4C92D77ACB6ECD653E886EEBAE1CB8B3C6EC062E950ACE4DF5BD005B265D83CB5D9BAD3CA1CA94D3DC426AE08A453E7B18989A31783AFA19E18EEC34C1E620BFF1E6D21025038AC1170F567EEFB0EA86A9BD73E8AE244A9C5750E62EA0E983B3551725171226C6D9AA4382F7727FA14D7ADDF595901F37260E6755AE50E29B363155157B56D2B56DE64B8107D4FA2B3018FC7E371FF574D92A1A1B30185DCD4E9E6E546B1727F81055DB8D853EFB8C8E371030222EF63A61752041EB8D816BCFAB5E32219BAE6293252EFB80DA5CACFCEF8DE3475C80316575B905D1961AC5A2E5D0DCF2A70D16ED90BAD857F25730DC669A5D9346EF21EA96D95D66489D4E8955476B15576E0917DB41AA064AD92065BCCDC9FE2BAB5EB68D5A6DE620AEE081500358523A8C0DF099883872D858C7B8DB0FA843C88B867F72E630D0DD974EA2284DE6D7017E3E1602B2F4C3E3B67800918EFAA70C0B2DB1EE10C),
(25,'langgraph:plain-answering','1f20532b-2419-644e-8002-4ab57c6256a5','7824581dc36a3c0239c3cf706c4da471','',0x016DA3E7920000047C020DF1351C28B52FFD607C03FD1600C6F4A624F0C8F808127EFB45DAD0429287200791C4671047C34DF4BD7D9818631C0DB2896C22AB1298009F009C00B97C98BF226A2F514A4D40540A19464AC8EE7ED7C28101A2F28EE6B1EC935A38A810B81F7D41F04AD7E9DC103187C71A20EA830CCDC8B8C95E0B953FFD39D8BC9FA66FA639483662FABD14B24F72590BD51A3AC41D03EF160499AC7766B4216746839B331B32F42B411671F6D0D2271551FBCEA5D97F266BA14239826EB40D90CE0F73AD3D30FD7922466A9ECBE8EB40F6824D45541ED6840D8B463622D9D7FE223F9460E215AED34D7635C44B2650AA385A593C951AAFEC9E5D91BA9C5E1EBE52A547E86BEFEF77063C7BE416DA63C733B9AF2B95954528671E6F19FAA59F53207E5EDB06D089C21E4B80AD43CC28900DB302DB4078A5583389D8AFA80B6F5D0E03282C9A286C22B061680185410F41E38C885913D932040787A536C4106C98A193883D20D2B6174371ABC857447DA26E665D0B15B20399D27F2D5C6AC241EAB1E9B828593862415BAAF0A8791F44E1F1B371E6B4FA14EBC96975239479B72F536D4B2A8B50F7A15737A10AFEF60A4F420D2CF635694C5C1C2D8C729F938CEC41A9E227476E94B37823B13E8C56D62E1BE63E7DB61E0FD4C8ED356783122799001ACF728B5D19AF078ED957B80EA752D3301493CCFBA283C5A3C7FD2AD5DF61134D36EB32E4F2F0E5D1345EDE778ED1892AC897CBE55213FBEB52FB7A5438A5B3433EE9965AB85C6A2231E1113B1A552CB65704E05123B1BF16F8E1F866AF8CD9520B0FA29291D09C744B4DF8951DE1E6D84932FB9D7060E8636BDC02114B37D580F6863D1C1DBED2DFA7C2FB6E77B1CF9C3D36D783342F3750972D74B578E9EC6756165E22FED7D640B16D0001C2C58CF2A0B293CA8F542335974C2767F154636C8B646948773F9473748A199992791700E011F7427EC54604B9421E446482E646909D0E82C6C0750D6248CBFEB6B0B8D843EFEC68CF90BFA3B1BA428B81ADBC30F9E49C014E807957998380DDF60867),
(26,'langgraph:plain-answering','1f20532b-2460-6d41-8002-4b2cb400c74a','e3b0c44298fc1c149afbf4c8996fb924','',0x019F92DB390000046A025B038B2928B52FFD606A036D160006329F2300897ADEDDAA228AFCBE12027AC402D2AB50ECBB05013DD48826976555A2AAAAAA9A15930095009600D8D26831A72960484E325B4E47A6D0D8B0168F98021E335622B13001EAF85A4CB97AC41BDDE6F1E9E657B9097DA361FA6F743DCA46EE427423E678A209DD8BFDF3EC2E510FB90AC2417443734CCFB29BFE2AD7017BC3330866283386C57F87C7806870C4F4908D5EE5DEE8FABED1D4FF6D5EE5EEE6D0316E78CFBC31648C1186A5F91E037E9A6CE099717006971BDD6FBC0B018B89D9B89DB7DF2782A9D418AEA22DC728B54987F3D8EB43A886A9C54BA11F84F53D61F6D4EAF7115A4CD8E1746463BC55B31E023DF3347B4820547D6C657D2DB474E86EBA0A71BBBD3A9DA18A97CEE7A2983D49A2E9E5A6E0A266BA74FB5CADAC4D3ADBC3BDF52412958DD9C746CD41C04A14D6E0020C377E1691C80C0F3808C6ABC51689C47E455DDAC1ED3141618F446190900C9BF5B5DAA2AF90C513B8ECB11BC35BBDD891FDED88FF5799DC8000895E15F259C050801AA7716569C9A64827AF1F69E2AC6F752C94EA9D4675A7592BA50CAC6F755486942109C4D2E1ABF370C67460F948091184AA4FB2999DDDAC4F2D73072E0F096BCE63B5CF58359371669F8B97E9ADD6C0F7ABDF13B66D351DA8995DD4980E42DB4302583ABC29BA5AE60E2C1FA2BA71BA85962593C964720302245D6A86B393A28B5342975AD8F8E957FBF95D65324198E0A5C9D1F5ED985EE53E1FE2D9D0E1E01F8769C0BCF3E1693883C80E08F605C4E04174CD114717E2F9574DAF967BBD4A135DF31C53885FEF4274C3B34C4B6F9A5BEC0D8C0D1D8C6C40626DA7184E77606183D319FA5D32755EE6B21633A6974BEE1CADDB8BC36DEC644E5E0461AB99BCBC3A4FF23D24491B00D2C420CD5240812900AD0B01AF4BEA23DA43CAFC001BBB8619A23AD2B09DF171BA451A02C04BDD7162D1EBA983839C3330E0688E005CD0D306E88DC97707D89B78EA4CC49C02411C84234401),
(27,'langgraph:encrypted-asking','1f20532b-341e-6619-bfff-52578b765e5d','e3b0c44298fc1c149afbf4c8996fb924','',0x108D1B5E35845F59DC81DC9ADD8B55E58DC1D1B4B0383B272C09FB4A01406BCA610EC6A5FFC1888F801EF1B9DE910CBF2E7F6B2046A7BE668C9336618F471E786C8D15DDC88CA8666FDC4AC073F24FBAE24EA8320DA4E69F5C691071A3B958CA2DADD0EB13DADCC4F2DC44FF993A036BE0570AC3D6096FBB9C4C34B9BCC630E95F90A96AF65E2A2AB7B6CE0A3F689FFC7F1F6202030C3B4178F8D82F7798D00EF4B114A483A611F6DB85EC7CF895E7783CED168FB0DDC5816252F6A7BC46EEFBCCFD126FFDDF574F1000B657DD5A4D16CBD09BF709E67526C43B527AC0546E50B1E8F74195ED0E5EBB4C3DB3C62466C683BC2A4F65323041B3802AE565D8A6DDE1E22CE046BCA3B35D57BFC67B609F8A45520997E7B8D5EF122F7C486C4EB2789288C5372CAE6B57A65EDBB2C6430A89383CC1F24F5A4BD87A7A5629CB7F555E4BA34F489CCEBB9FDE9EBA5F997F144F6FD2B879C91971A351575E11FE716D2C3D460A5711183CE1A9C3792FA38627F1210C31F6575D5E5E451231CC623E305A1A612E1E071BB167938CA79121338EFEE0152DD152FE78B19A0D9095C917FAFC1800708402C05B3D9EDD0C0264A7EC80CAC2235BD3ABEDB56138FA156AC7F3C47C548F0378DA30BBF267CADB8E01C03F0509426746E3EF2D2AAF9CA7107FD7AB364E2163122B9172C883203C8CE67C74C83E913663C73A3570E4B8268B09B37BACFA56F49FEDAE90874E7F977965F1FD2281C3D324A94369D36D9D13E6D9FF76827404E6),
(28,'langgraph:encrypted-asking','1f20532b-3437-6652-8000-98e39affb138','e3b0c44298fc1c149afbf4c8996fb924','',0x108D1B5E35845F59DC81DC9ADDB2A165E864F38C5D64EC7C0C04297C5CE13D633CE026C0AAEFB5A2AA55898468C6E485017BFB280451C39A567DB385AD5871927EFC2AADFFAD12CAF0ABC716528BA39C444E5264B1FEBB90FE8A5942460A1BB38AF6C0F8224A43F663CCF9B5E03687DEBCC94F69C8EA3B8CCE8DEA4052522AEFDEE8E2B0C408E6102656633ED5D7C4F3932B717A8E622326A8E126DC777FE02C0844B304197EB5C2F32426FDBA60FE94C063744E928421A1FCC2627A7CB0C3149C0C0F167298D17ABF10929DC2052F941CB2AB92AA78C80B6CA0C2A7D0CD516E5F546EC06DFA3654020AE45346A7C74AB5B926065F29DC664A3AFA146B98E736701628938DCE96F3F5D39FC6D53CADBF26E2605DC113B40292F7CCCB2CF791638A7BF6BBE0F4C7C4CBFAFA8C336DB753A5D6FE3693F46DED1C6F315A5DF9E6C8D4BED9D67F67B5C88A2DDC997D3496C3BC74683C309390F70CDD393A531F5D60EEFFC679BFB8B4BDD2C9BB7DC55664F749E6A8264E0AFE837F050555FA77141578490919AC6344CCCE5C20CC4150F1BF8FA59833684AAE99336B80253A72D887064CA4A762996A9EA4651A8A9AA234819F83B2C07A6DB38D34A4F0850B3090E783A30D0B0E6895E1541E0D71B77E7881F9C5AB6359D1231DAE49D8EA3BC89986DD48A9EEDB734A27DFAA752885FBB4B4B193BAC6CBA8BCFA5C9AD944EA324531D5ED5CE9F5AB7A9AC0F11EB6AC45057E43B563679E1260AC9C218F1BE1CCCD00E389FD5456F66C14BAF7D986FE32CD7AE993C55AF0A75177B4400A4D7419DEDCA96F66A3DF6EA203880DF2102AA4D961D2E7DE6C0FD5AA8B3621CB062171C0084191B931B0E096461CE3FB8FE2C6CE3BCB476F785A21D975388C32EE7663428C070284494C8D33339E2C),
(29,'langgraph:encrypted-asking','1f20532b-346a-6d8f-8001-54541100ef63','e3b0c44298fc1c149afbf4c8996fb924','',0x108D1B5E35845F59DC81DC9ADDE799DC0165B363329D6AADC19CD500067281277CD08198F15CEC228C988E37497A9781CA6AAD411220041B6B6A1D0257E147DE3DADD58D4037E4C285DA5B7123B7972D36DC0AE7A5DFDB3751BC9F7F40206B0A29535F95CA54A6E54816E7F388DFFE2D452C8A2C5315D990BEE33B1358FA19DB4996BE4775201592BC10BDB22E76F06CC974872E7C199FC16BD1703CE21CF3486CF5BA0CC8C9F2AF454006F37DA39B3CF415846A2FD6C2BA1B5B38F506AFC176462BBB89B01210E9307CB7C237DFF72B7283F9EF5F4840130211376EEFE698077A735B874A7957CD85972F970142529CF6C8DD10630EB35E7A880004FBFF352E650EAA30E7A87FE3E2D270E54201D797E2A4B3DBD3C34946AF89719D843ADE145D1AF2619822A170745CFE6AE75B2E4CD19DA6FB0AEA09195A3EDFC5EF2F2CADA6E72AC162DFFB9726795EAAE84CE1C73A6D91367E4D7AF515E0AD8DA1F9CCA90F83915FB7932AC66E46AFFEA59B382272B8C608BA992D3B839A2C1F1D6C07F3BA385658285166A30DB7923E86A1C35CC4ABB9CD45429CB2F0237DD262B3810AF59F117FB67999CCB53F3306BA9BE6421FD1CA6E69959E17FDE387E6244861EB4B811B475EF00C8BD1262C27CC776A48B529328B49E431C9B865C8E8BD4F6F5EC8B649B2762C70BA3F4244A0F4C1A0454028DBB0BA2F67715F10DDAB58AF2CAE6742E989C7BA791B0AEA34C641F452290C89BF1A72C068FEEC8A61387782D5DB14032D897271EB4D543DB1CA9EDE61E05A3861378BD081E8564B6A79D18C3301DB4731855BF978A8377251BE6083EC1D1C70F182BFA894B7E01257CF6FF2B798A50A1C7990E0CDD1236729336CAEA7676C7F8E85C92495FD7D5AC6FAD8B5302FF0C4E18BB192314A4D1CEEEA4EBA5F1A6AEAAA7DB2B6565872D5682E64FB46232694FB68999FFED57DED635ABC91C10DE633407E25850B8631113D3B62BB770E9EDE),
(30,'langgraph:encrypted-asking','1f20532b-349c-650a-bfff-cc17248038da','f57e4deedc80b8673f988f316e0d1043','',0x108D1B5E35845F59DC81DC9ADD404945F696F7ECA7BFC96F5E06462BADC7E2F474B2850D68794D04A022AADF56CAE76DB63FC5803F75533E8638EE9724AC5A7941D764E6C6365BAAEF2940CFF062A12FB7362313F7E5D240DD3A66C2299A3F1FD7E3ACC5A8D9F6C4BC4B078718AE2DD320B52C7AB3D53D0ECD675F989BF889FBE7FA1E260B4EAAAED3443E6742CD053036A4ABB2F12CAEDB5F144309982F46A5C48C73FF4EC85CDF7D0C6EF71D47A6CDB7C33233024AF93360C608FF4B785A334BEBF7D72BD530BA3A81DAADA28AA0452BF21C03158BD73BD65A12E2A72892AA30CBB48863B8C923C7156265B4E18D34451B72F014327F6962AAD4D6082E69972866BD7D4243840313A520CE94BC9B3A48721687A204B8377379968FC6103B3C902ACCFB73D2CE8B2EACDC1915945D94C7420CCD95503837728DD9683DF929C0A612B01DD7A862F2EB1071B29AA14B55EEB1EC6D8DB22862347580B1C980461AC9E231F1A70A95CBE070613D1795D0E7017F18A466C40CA2F48FE96F8139A63DFA6ECD476B0F1EF14C6299B23FEB5E70283CB7376E122392F161EBFE31716B5C2833D3C8BAC65410D90B3CFAF0E45EC6749692F1AED8A1B0F7825A20DB128A4DEA24FDAA6AA9ACFCF71678708F3ECD699C4A39A1EFAB24AAAD7244356937F399FC7E732458ACBAFE943AEB588B141B707AFC0E1F688B56BC2CBC3A1A5F268143A15277BB11B74C707753942C7443F6A50F15CF300C7B83B4E0843D85107BA323FAC3A4A8A77F1CF78FE1731A9982284D02CF69F4BFFE5C36ADB832A6E0A708D92BF9F01647FA6E33CD4B351BDFD8F4D5ED9B82741C0965D385797834165D2CFD1484AC7BCD5F3286F72FD96C565E0D6ACE771033AC061ACBBFDB43C3F6A9431F3FC65BC485CC3C0F010585AECB7F),
(31,'langgraph:encrypted-asking','1f20532b-34a9-66b8-8000-c9b9cc9ac010','f57e4deedc80b8673f988f316e0d1043','',0x108D1B5E35845F59DC81DC9ADD0DB0258D7D862F6D85F7C445C5FB2632D5466282E801377737869F58A1671AD91F14813E20BF959C52C146F33F7571EB0EDE2BDA911F23EFB50AF67BC1B046CE24A4AFD5982B747191BA75C8AC020CCDC2427CFEFF458DF0DEE29D6196DE966C4AE536F2DC981C699AC8D9096187EAD594A364443DCE868599ABF2E755F47087929258A521DC311980E1DB31301C56A177088E7D0DB56E5898AD63B3A8C2DF41159AB394B28431B4D946386592AC7D6BA2E11C52B0359A20DD27B20C1C227281A3EDDEDEC15447EDE1ADA43AD639F88DFAD325E9E90C689C815A0F63047B6512CEE948150B9F3FDA328F3E9075DA60FE9DB15DDD98B51EBBD897F4081A4032A69421F6024AC45DA798AD8E828FFD298C20487AF8CBBA643FA728C8476B7D13504562786AF4FEAD7F2FA8F1FB6C6FEC8DB549B626D95354FDC35E1E9820AF9B967DF7E1178D4CE576BE7682DBEBC8D8647E4DE183EF34B40ACBB4BD24D472D56C8C73C5A144346446017B1AAD38AF7BDF5ACA47244CC46E6FAEC88B1565D6C2FE6B5A0FF645098C0ADB7096C9606D21D03A2C151AA1E4850039BFCBDE1EB9C4CD9E506EEDCF1968B06D9D1188847370211D05DAB86EB13E2A98F22C16364D80030AC436117A5E7C6A33243A1860EED61AD088149E223D739F5E6FD9EF614BD9F957FB7C464D4F5969CC3FE390C7E9BD37F95AF4D80B93997087F4B7D884EB24099659D0C6E24074E0D0A94EC3CDFA4FAC51AC21E60A9DF5309A4B2D82A381F64B7F6EB1EE9A8679DD24EAEFB9442BB2D31604B68B95CC3CD78B4A696CDFE49789C5BFF61E385C1B9A223BF0117D2309D88A86F43846EC13732B430155CD9FAE1020F2FDF273B5A54349E632D0CA43F9387DB8B1BBE82460B6301493C5654EBDF35FD510EE788832866D9385108DD5FBF8AA1750450FC1A174486CF35812B4AC1A49948097B1792DA1E31808A172FD80A1922B7964C96B271543F254DB57FEE48EB00714C82FE82345F171),
(32,'langgraph:encrypted-asking','1f20532b-34f6-6a96-8001-69d814a2aec0','f57e4deedc80b8673f988f316e0d1043','',0x108D1B5E35845F59DC81DC9ADD9517A7331F94B376144D7253CF1BF89F078550F9036070F17CC1876939668F92A14CC030C4877679BDED779AAB1D9019EDA692BEFBF2F8A952C04D99131688891169C2D76653F0B3BC64277F8F8B8C18585BDC9D5E9C52547847251E979488D1A7F4628C06AA753224F60743D43DCE1AB6C97388E337286B0EED49B44561ED474C897A32491EF70E31E0E50CB8466BC93A650717EF15156C9DFC4711E46C3C822ED5C1CFF988EAE028E7CC5DEF405BA91EDC30BA8620F6B5E0CB8C808794D8F3E33A4224C662E00E6D768B5045AD56DAF3FCC3452337081EAF13D4C7BC06C4F916E539F8DECBA24274290D58C6354DD6A759632E4DA3D055CB2F66921F3F3DF368A1DF5CC7EACC12011CEE2FE009BCE60F69BED346FB6705DF5D8C0EB6F9AA084CC3E4EDA31BBEC2CE5414FA4CE65A624A70DC26D9F07AEE6AF7F542E90C2B54F88C2B2B885E2759EA00E38200C8753FA99571514E3D9C8EED8C288AF43E1E7B9E13437076FB2849928CA6A9739E34DBEBED9B7EA6869F9AF02DBC1CB42A631FADC92BA17AF788297F12D22A67B09A5307B702D5B97D44887F13A8FF39AD09B422D70C319CB5E77A556996568EC7622F83DAE9F3102FD712E48867D02D0038E938F9E7237B0EAA1B33B3B15BB159520BE6EF61D6874C1DDFE5805EA1E06DFEA21444F820B6750DE677654DDC9B42DACF9595E528F6C03E7F4EBB775E14BD6E37DF1CAB373D649D64691E121A15F99E929ABA2B86C8E6670A0D3FCE189BE25DD4E545C22D383CDEC4563D5BD783419FF3316639A438AEF90757765C467927AE090471C7457B8D732DF01ED55E5D5370DBF462383C5E100BA4A2F75EDF9193588D5B00A85EF500606A99075568780C2CDCC81E26E74888616447EFECE611ABB6B229897FAC7991D2E76DF5A45032F14E59476671C8B39D0764574B96C289DA8EDDD845FA0B8FAAA2A7871B55796031221B23663FBB7B003C5913D5AF97C3F17CACBDE2582FDFDA2B05C8B8CFDF9CA66EC8527728A1687C55E5C06CFC04993428F59C),
(33,'langgraph:encrypted-answering','1f20532b-3628-6c8f-bfff-7b5d03cb6742','e3b0c44298fc1c149afbf4c8996fb924','',0x108D1B5E35845F59DC81DC9ADD574455C8001E6EC3697D7005E430E2FF6FCC9FEEB8AD1E3FEFE6D203FD0471BF4C29DF5029DDC7226874EFA61161E491397DA16FCE8CE111F823756D8C75BB5E80F81290B443F415E6661955D36033CCB086583007941A383CC378E4F84BFF4E3C121365A54226DDEC3E100D5B4A77F27AE265A231866179F1F0FAE3A42DC555968F92EFD809FD83F15EF7C88B0B4D42ECE3D2F71D62C4A814095CEB46E7DFDFE4D82889176CF75FFDB22EE213FBA8029D016EDF758AA4126F8F371505B354492E8B329A3E0E473C95352A029ED1B59A4914A2B3F270C2AC911A98FE0F5C39CDE616CFAC8F2B9153F09AB5781AD4276BBDACAAC6597BFC4551E6C93DA04025170A30B39DE723E95729CDC9F6ABAECDEED8C5A76950EB0EB830C0CA9FD8500CF51059E98D6EA81DAF00164DF0E982B2D4F54C37A1028D0BD1716DB648D9C3464BA51D2E227870B4F3154F9B187D5CE044F6AC886E12937DA3C5B08A64F49AB85A23828D5A97D377FA2F968B760EDAB50737817EDF40B615DFCC06A86A8BF3698A8996DE7B7120DE3CD187B732BD5C1549AD51E0DB3CE73264D923AD0A1DE2055E4FDD868CBCC97A3FF552FC090D63A03A02064E34B405E6C40C6C24FBD17BFCEF1BCF3753107418032C26551BF8FD52DCD82B83841E22C90BE326BAF6F477B52C20E9820B005BD70097AA0B245FA51D9D202FC57D6658DE99DA6B2B7D40AABE18611F257102D77CD16B24DC16C3A8AE9DEBF767219BB4D4),
(34,'langgraph:encrypted-answering','1f20532b-3637-6601-8000-d37d219730de','e3b0c44298fc1c149afbf4c8996fb924','',0x108D1B5E35845F59DC81DC9ADD31486F847BE163D26FAFB3EBBC26B2B75D282B12FA57A8528249CECAA80114E192649A36ED22FDB42BCCDA829D5EE26DBA8F7DF67FBD33514D05809D06C34AF322532CAE4689FA51F62024BA92ACBDA12B7BA78EA54E2A0FFFA6B5691D2E7D68425D6F8E5572DA2ABB2169612121A029F338747EFEAB61C42405B90FFCE64A82B601A06BA0E807DD7D116773CA7ACC12EABC6A5F4CF922E372F71DA50732882EB91009B290C8632D81B594D1BEC34F3FE552BAF14EABF5BE56432FA19C47325355FDB0328B1A1C683C4A7627B6DD7DC47B74EEDD9A200D70BE663704EC3EB309B8047FDF5872801AA7D6E5C68C209A0C4151D80B828E896D01E9F63B0ABBCAD45EAB30F9A756AEB1399FEA0E6877B87FEF8DBA190228A5BC13144CF4E423524FAD92020F9D8ADF1B497E7F7C63B12953C131C35DF97AF0E146E1FACC99CA59CE85BF4E56418A74B10DDA634669063C6AB890588638B78928E562AD2FA66AAA13ADEED2ADFF683A55A04EC4F66D8E891F522BD3CBDF2EA7A6DCBA2DC7E757063EF1847BB183CF4A0D57D0B5D3E7DABD91630942CD7BAE65584FAB5306B38BE60C176506B4E7EF3C559327DF074A842872DF1C78DC8E0C0819E0C5C2CB30C6D87E789B26E0F5B7F0647F822D6B72260A7C3A63C250AE9E1118D568B7B441C2FC692D7898AB3B1EDB8FA79E9D28B9D0F8EEE91684BC752E63D72B99AD4D7151B55F42E4B0C4CD220335D37D429B0E4A9F1242D37B3ED4F0BBB32D3E102A3670BFA290206C9C685091CEA32A883B6F9B1DBF68EB76DE0191975681067BC6B2DDB95FC145CD09D1F63BC3AD690AB315B5BCAACC3303CFE2F95A96A678359C05F261495C1E541E0F2A3E6014E6214FF6AA4E41159B6DC007A40B355D1DE624),
(35,'langgraph:encrypted-answering','1f20532b-3668-69e5-8001-bfaff03e965e','e3b0c44298fc1c149afbf4c8996fb924','',0x108D1B5E35845F59DC81DC9ADD071B2122D3B8D686787939AE95F19DA7CA6C87DCA0FB7C78F522586F5B7482E36B135AFCFA8A6EE1DE5804982B06DDD6DF0A4DF5C8B18FD28277625272B6EFEF53AF0352E47D064F4A68C71C8E8E2581D7C26240575E68F97B941B63202CEF1EF42E277F75C65CCDBF567FB210ECBA2E06E4B06BCDCECDB497E3BA746A77E8C674C3DC52FCE2171454602DAA1E945E4D15DA94FB2241E9D7AF87C090B6C135D6B040CEC612197443A4306D8246D00743AAC31DBC7C5A03779E3EDD73402940C92780778FC4879948F4C0AA4BB310F2ED96031CB0B95E6CC36E22F7084B2CEEF6813697D57DEBD6F2043AC713FA24CC14684288101486BC0F12163251E03F52BD311846B2FC425DB36B4A9C2C7B8F7D2712F5B736BEF4D934DB58D44BADEBC014C997E04521DF2AA27289FB204A054BCE1CE9D07494C050D4594DFB9C48270B47D02EDEFE275F4E0BC7D6C1093E6AAC723B139F7B66AB6EFA0F470B0C765AC7E6592D11C5A1175258D464CD034A880C48EDE064E161E0A51F8B80A4EFFE9027B9CAAEB0A5CA2EE4AC7B73D3B56C46B7715AFE1B86C7CEFA6B2204148521C5DA8FF0B5C3C3FCCAC45D2251E2D6ED44BE3FB7E9B1D8D872E2F433EF1DAAFD4C9C511D8B24744A5B0931D233B61FAE13CBF6987AB8E4FB051B1359C733DB1494BEA15DD5E12D92E270C0BE270FCEB6E0BA034A245A4C2A1D10D79BC3A011258B3BA3A52BC5045B9ECF7CC0D5C2CCC3A2B0D4080C6C80570F413C816048077B95383D1897A015218BA0D3105BE4CEAEB572968A32E1A1599073AE0183747C5FADFB2DF6EB532A8C805B22AE320CF4752BFC9638748E8AB7C65A205A2105C5E08636EC7EBBB490D0AF563C46B57B4A39279CB4530C9F79ED99A06B6C78D6A128F03933EA11221CA8748909D67892C4A4009268FA0E860E2B9641CB17664909ECC02A8568D54957D98F66380847B1BB997B752EAC67DA),
(36,'langgraph:encrypted-answering','1f20532b-36ab-6401-bfff-5e24ea3b6545','cbd12ab1294edbca8131ffc7273437df','',0x108D1B5E35845F59DC81DC9ADD3E89E519517E3E24D67A9C1431B26B33DE885529D9C5F1CA8FB54D0D78A9602234D05FA3B939D32F8B6886BC54A1BA8D9EC557DB12DA620DC83338FD99CD218D18C7978B096B503D9F1DC4D66D146164D65ECCB725176933D5DFE7520259F2DA15C9BA8DAAE5AD440EE458D8FE5D6CFA7DB92744D8CFCD4B04BA084152B0159D0DA883379995BA48EA34539E0509D77D7607B19A6E95969AF495397B7B41002CD5B2D80E78944DA3A463268EA534B92A0D3D515D74EEC4AEEF66DA4480D5669050313D306977D7879FAD3B042B723FB2F4E7378F86CA1A8A8FF79762116D5118E498040F87CD3215056A32723E800CEE775C16AC214C754151B74B6E9B2ED1F989DAB565DA493E30B23A888CED087F8C41372DC9EE62E92BA86DBC0DC160A990E304CA88684FD7E254D40661D90F9551AB711EE3EA9FAB5D33C0C117647D5BD00A7C8219157143D3EF7C253E127EA61D93A7B6228F82A6506F49E32007E3D9DB0A7BA2E92079EE5622584CFE7AFE2C047FA0C4979BDD4F78726E1A61F3D5ED5FEF3EC22CF84ED3117919A9616F853E35378754E373BFD26CCBEC9F7FB35877E88D427DEADDB01D2282D43B75DCC5806B29BBABE42A3176CEEC37C33797690625272E4C9F3B44D751BF76DF483D09A4BA0E0D1AC5CAE4E9D8297BB9EBE633A147156A9E704CD9FF2F3F0FAEF84ADCAF8886C8DCB1D30DA604786ADB4F86ACE6EFE263B45A95E1ABB07A800057E1722073C40532B6464B9845F4A56C039D44E0C1D9A3B274F11E15F720DADF0B0BDBA1F595A4316A2E22D0E8103B73ADB618A677425586996A57B76F547DA241574BC17590EFC75DA24A36947E5F92AD3C724E82D9EC9322A098C9F7097A47DC05BD3241A8449306FA78EAEE44BE),
(37,'langgraph:encrypted-answering','1f20532b-36b5-6af3-8000-5585ca38ffee','cbd12ab1294edbca8131ffc7273437df','',0x108D1B5E35845F59DC81DC9ADD1F71260F945C6FC4B780DFF3049C28A9B73B0CAFF40C1781C70FCBBB3F522848B5D51FBD8217C82CA96A38EB8B742A7F96EE554EF6AA85EF5A9AA87FFEE4FA6514001FAEE5AA2841A820CA2BEC5D58620DAD9FA5DCD8E6AA99D67E8AEA51B13BC91FD5E9F01EFE43BE9BF19D93E1534C384152DD2FA38644A8A4F70C4FBD0F32349B2DAB4B032AADDE01428B0FF1F891D96F83016F5D411B867B7C2B90CA1DD2895A0B31F4A80B9BB3E75D64A29D24F5BF1C17DFEBA5300A67F49122B6811862E5D3C14CF7F7F1A0E747BFFD3BC9E82A69101C80B2A1B83D34E0D4260CFACAC99F44BD0560D2DC4D3524252FCBE487505290C35E46416ED6F0594FD54DF79258ABA273842CF68A194DCC67A69AB5A1761ABD2EAEA5A9BB8F1209BFC3756564C1B821123D3B1AE74C7BAC2DD8C5578202944347A8694DD5760B5AF3F5DA327A655BA042EC3C8BD149BEDD2269024E447808912AAA9F667EBCF7C5F1128296D9FB7EC8FB032CEC3E2E22384664D54495B2AE37E95C13A116A9E31BF53256008B3BAA907E716918BB80836DCA04F8FF3FA90FE8D6679D083409E7F740D6AF5A14D6E4827D4C6FAD3C04CBFA01EEE8EB4F3532633BED8740942650E61144D7C0FC18671744891215F43C6494A9209C3C6D2EDA124B033143D8AAECDA4D8052A408B9FF81B781FA42DF358CF4D1838D2CBBE34898D9200C296B2629D753EC2E96AB55F632783FBDB0C19FC2A85917B816C3C6555360194E3EF7C127C423E7E3DCB3203FEDF1919A65D67932EC1E4B2E89034D7EE98EACBD9C93F7F8A3D45D9FBBE1F99656F345DF045F15B2F0DB203DFC2913CFA46543AD85628B686F982DB8524D8496CF69F1DB0B5AA59901289EA70E907154181AAAFD975D64E87A2CBA61968AFB00BA91A62EC0A174A0DF192B9925E2A8F9E0D9063EE4D882BDDC2B239C6C1B9657F1AC90EB36DFBB18AB955C71D5E9BBBBF37AC6F3A9535866DBF996F5F101A5B8DFE1CA6EB60A),
(38,'langgraph:encrypted-answering','1f20532b-36f1-6806-8001-422d48cc49ef','cbd12ab1294edbca8131ffc7273437df','',0x108D1B5E35845F59DC81DC9ADDFE11EBFF58CB114F6D368A1FF2638B1F7C3F6738301C31D36644BD6BB7F3D95F36AEAF1009DA32C790DB8369F9E851A08E09E1B21DB0C4A788DB1DCDEAC0022691E339920AF77EA245B0F46228DF3446738C5F65D4246B21ED96C6A8105E438277B20FDE6B6D195E76820359A39DAE30B96A29E7CF9D00DF684039E9CEB137CF857638E33A274E162994BE2BBE1E4715D8FE1C1A4FD763C0A2B9D4434275266F9236FA66384EC8FCF0BE5452DE8C9908A0BD5C2F5BC6B6858084F97356777DFBC75D4B8DB76BF28DD62D86CBAC3CDA1F468B0B612FD79EA0C209339C838AD0D41634BFD062D115B882E10444169F141277B8F9A2DD8A503FBFCC8B34768CDA3D1398CCB564BE03D86CB1D0F0621A58ED8F03418B84100BF2C63C3DFA73CF0D55B72CD976AC5801CB728A7D302DEB6B5F20F72415163F7C54E22E1AF3C6668C58162556344ABF3C3CB99225074A8F37044CBA1D94D86C15EE1CFCF38269946BBB0B919FCABA2CF118409C2DC50DAD6B8DFC1D24A16FF34FE7688741ED855ED67A814679C1E7056858207842985E965D68A8C0D5DA802F57C7A857C3B41A99FEA5F4F80DB355FFF92DC98ACB128EBDE05EB7BE9DBAEA79ED24FCCA20ABB33BCD98A005BBBF65C60E308817E4502C6C4A4152E2FD1BB01C8B6BF4740D01FADA69FD1CF58C610CB6AA7537B57EB3567D3D6847D7642708AC0BCD30D3348832F1F565B0F175B4EDC236AFF7E3552CA8E992A6824142295D6279110AC677274855C7B96FF655A0932368A63CFD4AA6F250EC3C92D364B143053F924CB95CD903D5F3E513900EE4AE3CAC7FDFB7D5F013C94DB55F7184B6C15E06EED9B643F5208D516FEC6DDEE57FEEB0A1C819F4B84B05528617A4E592ADDCABA7EA9914FA917BCC9481159248CAA253F0B6FE24B42E15FD18717B2BBD8EC8FB8C1F10BBF789E80379388FAFC7A0487B0D8FFE693A2B0B277AFAFA0A49ACB432A7AA2DF3FA06C26B66EBEB82D1677AAF16926FF71047832F166DEF048D10A90D98587555A31D2FCF99234CA9AF),
(39,'langgraph:encrypted-answering','1f20532b-383c-6cab-8002-c765af9752d9','cbd12ab1294edbca8131ffc7273437df','',0x108D1B5E35845F59DC81DC9ADD1B9DEB9BCCC04CB9E43FD07C9F2BF3B42FAE64FF18DA6C4C59A53FD36314AAD1C230EED61E54BB9D4952D1ECC57F0BFEC680CECC99AF836D530119F2C4CEB0FEACDBBD3877EDBCF0DF392CA9CA45CE45A22B0AC47F8EA9AD433043740B60A08819F326805AD65F17D7C51DEAB68B4ADBF0C54D4503A8837F6454E54A80DC7E214AB66B6BBCE5E6085B86D88E9D7F83002AFD2B084049C1CB59553E9E56B3574E2F20E249CACDDC26CD8038BD4590861B6B464C4A41DF9E5E47D30A131C8C3764816EDD421A07483684E3A82BA5E02790F5999B97BB47EB57C7E880A5A2914A71A1D9DD566BE1BB5C4CC667841405DC76A01E58FBC62E747F4D65B1B450D1E93CB9C73A505624C70AEFCFCF2F2E650EA5D2370944B4BDFC165F2713722E080208D90487BF2D96ADB11BA1814735B9BB6332DD419AB2703B01D18C6B3DD7E768B1E45C742C9B7C3C0B93BD2D89D475CAB679408B4C8695673FB24AFD6E22212EBA1396AF802305D891E7B91C5805C03A7C02B706AF77203A62B5DC4D1E4306DC0D6AD3BDD4C20BE22786163E1ACBDDCEB5F96AE7C01531F6A3A996E7656A5FD57CC00E14AEA35B056FC38F44AFC661C78B0EDF255A724E0D1A660671FE9559C7934BEB3170A0E8FA7638F3505FE371BC1245BFC2F36DC47B58641C4F756EBD025FCAD4F3602CC3CDC3CC6C9538462D554BDD723F521F0C99C7B3C4C8779FEDE62FFCCD71D6BBC92738679B9FF9C28B610C0DE15CDA37F2AF2C742C38779E766EAE9CB16DA34F0AB3C7AE5D67D30B9113063FFD2DAEABFA6DC7CF01AA49C0DC39E40AA16FE51B5066BE574AF1451A73D98A039F1323D5AEA0B319BB9B2FA5219FB95D4A3DD17A3FE862C61DCFD5A2619F17509D84B0B9ABECAB9B260D373AED33622C4C2593ED968B08BE8EBC5596B80E2991FF9FD01EDAC12CE4A4C6761C4D59FA647F56159CD1A44A5F6A2AE02CDF3467A8B9C6B2D52367D3C63B7F36384A596EC3D7CB58C86E54910E8A112B8E22FF459BB2BEC242E8B49D10697D3DA6A7A95F1C59133103E1EC15EE0FAD7036E6E11E6F5954D8D84E1A0E96F633DEA74AD28BF32A549CB1FDC22C66DD3E975F72E0CA1267D942E79C4144218A0961A8B561),
(40,'langgraph:encrypted-answering','1f20532b-387a-690a-8002-c4b04173af05','e3b0c44298fc1c149afbf4c8996fb924','',0x108D1B5E35845F59DC81DC9ADDDFD91801AC8BC51A4B58DEEA1C6694C419F7DD126B1C2E945FCC56DBD525F1A0017DF457552A4353B10CED1C875064FBF7F2543DC04B68A30232B8F1022963F700E25534C8426C98AC37642FE203FD6B1C19A7E01FC26521CDC8DD85658EAB3D6A9233543D999169C96060DAC7A35F6B701A9C3D26541026E7D3E36EEE00C78E8C2123362DF199D50EA29FA3EF14D6E03B6D9BD33559E9F5A2B57F4F1C2EE8532309C3FDDC40F34DA8B26432F0DA695045CB338CD3E5AE2EFD2C1F09B8D1DFA982090039051F5B3EB6826CD4C31537D9E63553F9482AC181E266962FC4D27A9E24EA0306D2D6AF51E8CA1DA7ED99B2C6AAFB5744BEF30CA68691E771769277F5AAAC99BBF2A816583587E7AF1FD58EEEA6F72AB87C1DDEB19FA3FC58741C8583840D0A70992C7BD27B7DCB87A45835D5A9F9A8E6AB1987798B96D5022B6EC0C06974D8CD95E9DEE13E911930582A29F2D90AE824DA9FD5E1D7B5957F82B2BE66E6E0F6182FF2A0D24B887BF3D3DD3EFEB574B0BA3B6DFB939EB4E239B34C13E34A42D2AEA601C65C72BFB2EA69684123737D2D0F98EECF2D28215499E2C91C63F7C1358557944C65CDFDDA4820EB4E9131E48FB62F1A26777F604FDF0D341262BB3EECD5F72F8301D13EF9CDD70D42297C3DB6C854A51C6DF2EEE7BF89FC19993BD45AC64698BC16673ADB5D7C99810B0961FE3A0CE63B8FB93104FCE0E2D8EE110ABF241B1EE4C0EC600CFE322D698E9E977BF682666BE56FF546B4288F39B7A361014D01D1FCA480815C760DDE69DF75DC3078D3019CB7335596B35FC47CB47381ED91BFEB6DB60AC3C07B98C8944A4E7FEE770F22968DE8F214A862BA80DF7EAF2311FDC395604F7FF5CAF1B799E8C7DD8E928D5C147FDC04CCD8B2FEA919795F9EE72F7C8F9BCDE88F0BA46AD0A2548783257897932703A59A0BB9CE7372D170AF085A10D97CE91A7BD1A9D45B8FFBCFF421C68B5E5AD3C777D9C8A76430E955BF2F8A68C8549569903CF7F64D6EA1CA588BD9D468B286F6D7DDDB808ADAFE271107B045610E0C18B3EC2E496DB8A9DB208668871CBE3DDDE6A2F9B9B3194C9E28741DF0C59AA8F9219D678D);
/*!40000 ALTER TABLE `continuity_langgraph_checkpoint` ENABLE KEYS */;
/*!40101 SET @saved_cs_client     = @@character_set_client */;
/*!40101 SET character_set_client = utf8mb4 */;
CREATE TABLE `continuity_langgraph_part` (
  `id` bigint(20) NOT NULL AUTO_INCREMENT,
  `identity` varchar(255) CHARACTER SET utf8mb4 COLLATE utf8mb4_nopad_bin NOT NULL,
  `blob` varchar(32) CHARACTER SET utf8mb4 COLLATE utf8mb4_nopad_bin NOT NULL,
  `number` int(11) NOT NULL,
  `payload` longblob NOT NULL,
  PRIMARY KEY (`id`),
  UNIQUE KEY `continuity_lg_part` (`identity`,`blob`,`number`)
) ENGINE=InnoDB AUTO_INCREMENT=25 DEFAULT CHARSET=utf8mb4 COLLATE=utf8mb4_general_ci;
/*!40101 SET character_set_client = @saved_cs_client */;
/*!40000 ALTER TABLE `continuity_langgraph_part` DISABLE KEYS */;
INSERT INTO `continuity_langgraph_part` VALUES
(1,'langgraph:plain%20支援%2F1','040a0ad2a39b4f42a5d55b89d6b5849c',0,0x01850283C5026E94760228B52FFD60A0096D050032491E21B0A9038CDA43924728EC173B105766434ADEDC4BCD874A4B524A29A5D87A0CD69DEEEEEEEEEEDDDDDDDDDDCCCCCCCCCCBBBBBBBBBBAAAAAAAAAA999999999988888888887777777727F0E6D5C4530088E60BEAD537A8AD5F08E899860601B41AA73D8AA4AD578E811D1C89056382584A8F0803512C2C359E5AA821FCFAFF19C033AA03112404FF2B041EFEFB57A95AD5BCD0852D64A115AA308528749DB030298739CE6196B8006855),
(2,'langgraph:plain%20支援%2F1','2998fb947a03415f824b4506165b858d',0,0x014234579A0284216C3E28B52FFD6085097D040082C7161BB0271D0CC330C0E48C38D01D1B0718AA5A9352A694B2E169B23906777777777766666666665555555555FFFFFFBF6DDBB6DDB66DDB92244992444444442438ABBB24038038A67098C39C9220C64028E6909441A0202791288C455AA821FCFAFF06C033AA03112404FF2B041EFEFB57A95AD5BCD0852D64A115AA308528749DB030298739CE61960800B42A),
(3,'langgraph:plain%20支援%2F1','4c791094001a4c59aa65e76f18f2bbe3',0,0x012F39851B0284216C3E28B52FFD6085097D040082C7161BB0271D0CC330C0E48C38D01D1B0718AA5A9352A694B2E169B23906777777777766666666665555555555FFFFFFBF6DDBB6DDB66DDB92244992444444442438ABBB24038038A67098C39C9220C64028E6909441A0202791288C455AA821FCFAFF06C033AA03112404FF2B041EFEFB57A95AD5BCD0852D64A115AA308528749DB030298739CE61960800B42A),
(4,'langgraph:plain%20支援%2F1','51b21a40abb749f2865e522322341b67',0,0x011D60E49903CE6F434D28B52FFD608D099D000058DA0A8A206472616674656401007F42940F87),
(5,'langgraph:plain%20支援%2F1','a59f83ca175247fc9c8899b63697a895',0,0x01AB7CC376028408507A28B52FFD608D09C504000208191DB025E90CC3B0C229B5DB81EE6DAD11AF86925B9352CA945283A7C9E618479E83618E8288888888787777777767666666665655555555F5FFFFFFDBB66DDB6DDBB62D1111111111F0ACEE5221003069401249534E9208A364E294C2A02426E0081403015AA821FCFAFF06C033AA03112404FF2B041EFEFB57A95AD5BCD0852D64A115AA308528749DB030298739CE61960800B42A),
(6,'langgraph:plain%20支援%2F1','12aec0471dc8413fb810d89ebdd2c997',0,0x017939C542022723F5BD28B52FFD60A809BD0500B2C92024A0451D3F5885C0EA8604884FABE02B39B0F7E5ED26591BFFC1A4A594524A316AFC7A0A06CCAFC3A2187377777777EFEEEEEEEE6666666666DEDDDDDDDD5555555555CDCCCCCCCC4444444444BCBBBBBBBB8137AF269E1240A82F400FBDB2157DB3D83BCB08028BD4B4160AC08A1E9A0C120349341C01263D4F64E248188DF43C14015AA821FCFAFF19C033AA03112404FF2B041EFEFB57A95AD5BCD0852D64A115AA308528749DB030298739CE6196B8006855),
(7,'langgraph:plain%20支援%2F1','bc401ae5e5a94cbebbf43dde45473a14',0,0x01058FD34902B36F411328B52FFD6064088D00005091DA09606E6F74656420010057895F90),
(8,'langgraph:plain%20支援%2F1','ce1b3470235849d0a46e24866cf6871b',0,0x016674CAF6028408507A28B52FFD608D09C504000208191DB025E90CC3B0C229B5DB81EE6DAD11AF86925B9352CA945283A7C9E618479E83618E8288888888787777777767666666665655555555F5FFFFFFDBB66DDB6DDBB62D1111111111F0ACEE5221003069401249534E9208A364E294C2A02426E0081403015AA821FCFAFF06C033AA03112404FF2B041EFEFB57A95AD5BCD0852D64A115AA308528749DB030298739CE61960800B42A),
(9,'langgraph:plain%20支援%2F1','1cd0690a79d74dec9d80cb5d35b68d00',0,0x012417884B028408507A28B52FFD608D09C504000208191DB025E90CC3B0C229B5DB81EE6DAD11AF86925B9352CA945283A7C9E618479E83618E8288888888787777777767666666665655555555F5FFFFFFDBB66DDB6DDBB62D1111111111F0ACEE5221003069401249534E9208A364E294C2A02426E0081403015AA821FCFAFF06C033AA03112404FF2B041EFEFB57A95AD5BCD0852D64A115AA308528749DB030298739CE61960800B42A),
(10,'langgraph:encrypted%20支援%2F1','24cd6766aacd44dbbef9848bbd0dea95',0,0x108D1B5E35845F59DC81DC9ADDC8BBFDD71485057F7D967BAFA286BC6ED3E1095774C356FC2C1103EC5F5AFE7018DF236B3FFA51BEAE35EB9D9499F2078E2324F944294042756F8010BD0B04911033F5272FFDA91BC3D9B4949ED0C90ACBD40BAEA7CD09DC075F4A439D048EC19F26938E2D1BC91C2D6B3D05A82B0942A1A06AD11835C2B675459B948F895C75DEA51627C864C293FD64DCC825DDB906CA9B678F3CBC9C5D900C67F75FC6F3F99E68727F7D04626F3D70EACA76A4E4351D1A19BEEE600A0E9D01884AEE2D1D626BABCAB67B04BB676763547355993C10CE33E0E4E026770D3ADA70ECECA1A5DD900E65951623D89B9C),
(11,'langgraph:encrypted%20支援%2F1','7a2fba281b704eb9a5af75080c1d05cf',0,0x108D1B5E35845F59DC81DC9ADDAFAA45AE77B56225B1DDF798D2F626B67B65A90592D8793427C51EFC0517A7B87F595F8FF931DEB35423DBABE6EC3703FF1C2A6FF14279E4099F9E23EE621873DF9F83516F3D92CA1147FDEF715B4C6CB810A71B016915ECD71030C03C0A26FACD1F0E2BA907D8B95CE167605D3270CC82CFABA38EA37894CECF25BF98F01DE32D737D566BAD037122934832CDE22EEF346E1EA81C43FE0A6D7124E537135530D17E50A741D4F12C3CEDEBE4B52D2DD1093CEB50976AF501406CFAC4D6646EBC1474277724AF89CFB8943D),
(12,'langgraph:encrypted%20支援%2F1','0900039cf1ea47b6ac47cdd5e4a7307a',0,0x108D1B5E35845F59DC81DC9ADDBB77483670F59C95BF3C0065F0E055AF4DD8BD9BFE4802F07B7296C96AC67AA0FF8A5A7D7E8400C3FFCFB3A6AF9150957FE6AF6984DB3A1D9A86DAF168A1D652E3F3B693564DBB023124D40D6C99F3820FC3F3216CA757E94682FCA9FEA03F44A5846CB8216912D23F27DBE7248D0E25E2CB7F014C032DE448BB1B543AE7018FEFF4556086D15459FCB70810EB60C2A5B4AF7B51319B3A4480F168ADFD4B64E190A035FD687F6018AAA1B6AC95FAC90634018485B2969877778EF9CBEB63EF7CA53577C72CD075F9800C20),
(13,'langgraph:encrypted%20支援%2F1','992bdcdaf6a44c22b20f5a94ddd08b90',0,0x108D1B5E35845F59DC81DC9ADD8482F8B4F51CB18BBF421D19B5B031F55C3BB95CB5845404D637E7F20FFFC67AF00B6215D9E8B77376D62487BF00AABAA8A8C6BCA2AF867D6D6B09AB4B69C84A32A4FD74751580E04F1C48405F99B3),
(14,'langgraph:encrypted%20支援%2F1','e0576ef57ed04585aba69fc320b95bbb',0,0x108D1B5E35845F59DC81DC9ADD8ADE2B631D221396034F8C15A4CE52A9F4283E25FD41C6B10A639A76D39242D4CA1B3150BC53D88984B8BF67BFD1AD664CBA128B000865E02D08D5BF09CB84E7C889242AF13F7BEB8AF0BB4376C05FCF97BBF52711A440D170181726CD5D80F9587F8CD8F4DE3161D87D87F881617418498EAFB572363B4E9301F86478D1879CC6D6584B895E7B3F3E5FDC1D1B3DF1490CA4F8BB1221C111A7050668CC712D85860620EF3E013AFF09295F983A8348D5DCDCAB07EA4273D03D108B957EC5D373DFCD0D8E9B1DBF5A830C102CC8561690374B2C60),
(15,'langgraph:encrypted%20支援%2F1','33bb063f693142a2b50a30bbd149460b',0,0x108D1B5E35845F59DC81DC9ADD1CEE3B476295587D74DB3E6273DD17DB66E50EE740D9FD8F74BDA2172322EEDCD91B120533D22D2B3D65FB77512E17DF91F340A46DACA1554EA5B347D2BE307BD53F2C89F3D21C068F1A16033823194034CC13A5B137075184CA07F138BB3957DD82B2282C50AC344520E9091F2A7342BE4A93989D8DF68BB5966B2577C98FF0B516E5D0D6254B471D74DE1B4902C4AD6A69F2F57A426590557D6960BCA0E8C6DF3BB37F9AC156EB03C88F7FA0450D89DB89139D59C59660D4DEA9144D964427697AE43DF94FA0A71D3F7A0F85AD4A61838047B2026DBD45D0BF24830AB401213656F7CB70C05410B2641743697C6C1EB2BF7C),
(16,'langgraph:encrypted%20支援%2F1','87eeba9e8ba34394a31060104cdce344',0,0x108D1B5E35845F59DC81DC9ADD831FEE822FCE7C2E63B98E1A8BF771DD037F0CED3F3EC6D82E2B26CAC85505EE57E19AB3CFB69E9C8597EB7714A31B3E84812DD58894AB894F3E492951DD5E0C2C511572B7CA0F2A10A657B875),
(17,'langgraph:encrypted%20支援%2F1','e38b063e3c4347e4b4171f312313c8bd',0,0x108D1B5E35845F59DC81DC9ADDD1E031019B63BD121BC7FA526AEFD3CBF292BCB9FD28F570B87EF61449346281D79CC91A44731ECE849DE28D1AE6F965A44F0BBBEF85E3FDBCC609F8B78F316797E7C8B6D352AB4860EAFB4625829309E2E11B666645BD4F3A79CE2C997D1F2A5EE99E8899FE27E80524AEF08CD9EF95B3E8472680AB97D198D56E8579DFCF10AEDAA0432EBB80B9260E2D9A182448FF118C37600FB8C9E6AF93AA995439CD90568B47A56CE883071D92CD66867A544E15493266A382543D5B428ECB283B3B19322090241785DBB41F7DBD1E9F615DF8E746C787),
(18,'langgraph:encrypted%20支援%2F1','489d170732974a5787f973d4adfd7a36',0,0x108D1B5E35845F59DC81DC9ADD81A8B0BDA8CB422300D077020486D1CD1F843A34738D43C0EE83445A47C11B67AFC73689CAF1110A00D0760357BC06BE714A40796C297F31CC4C00B4E122B135F96D8703349CC60E69822CE181158716C977575E55F7CCC9021AC7BEBC81BC1D5D9965D5B55CDC7EFB8AB3A800E29134F3FF3CC1620BBB98479CC8F5856767F9F897A1205A0B8AA8987BEFC9F9BD2091473616FEDFD504FB9134A820AE6A6D55E98463E036A4B04A2D5A9C1F51ED69F27858AA0701321882CDC21F834010A7D1AF2715407E4D0EFDA75793163B0B42D01587B01B),
(19,'langgraph:plain-asking','fe816083211f408bacf142d1ac19c99a',0,0x01C122B8E502B36F411328B52FFD6064088D00005091DA09606E6F74656420010057895F90),
(20,'langgraph:plain-answering','da1e2ef54755477b800332114f933ee5',0,0x01A5ED95AF02B36F411328B52FFD6064088D00005091DA09606E6F74656420010057895F90),
(21,'langgraph:plain-answering','f0f1cff5283b4672a2f4356e779a68d6',0,0x0131566437023CC25C1F28B52FFD606A08C500008092A57374617274DA09606E6F746564200100AE12BF2C01),
(22,'langgraph:encrypted-asking','722db24e44bb4e168efcd6562eae367c',0,0x108D1B5E35845F59DC81DC9ADD6A6E0C9F7C954718EC4FE41E12E4150DC5C86733C7FAC177A935B26DCCC2AAFD2EEEA01627A55318BF6ED5FBFC869605D2B767E259242DB58BF8B3583356209CD6FE986C2AB1ED54076160C952),
(23,'langgraph:encrypted-answering','fe1d6078072b4abbb7d255c69f917de5',0,0x108D1B5E35845F59DC81DC9ADDD01F798ED0F259520B625A50F89ADB184D14826F557ED07827A0E2F152F3E0B403461AF25599063F7BA5DB59E56C3B8EC2BF2FA58DB97BC700881C002B4C7403A10C291F2EF1F1B45E9D5D9D57),
(24,'langgraph:encrypted-answering','905f0f62b5d549d78b2660c5167d73b4',0,0x108D1B5E35845F59DC81DC9ADDC40F1155EF171F1C75E2BB31DC303233990C567EB8B7AE3466CF993DCC8FE77679D67CC61CAFBFD8C26B0C5228900FC599EB1C6285C7A6B93F474C72FFE21578D2BE05A9704E534BF7F05EFA5B0704DC2F943D59);
/*!40000 ALTER TABLE `continuity_langgraph_part` ENABLE KEYS */;
/*!40101 SET @saved_cs_client     = @@character_set_client */;
/*!40101 SET character_set_client = utf8mb4 */;
CREATE TABLE `continuity_langgraph_write` (
  `id` bigint(20) NOT NULL AUTO_INCREMENT,
  `identity` varchar(255) CHARACTER SET utf8mb4 COLLATE utf8mb4_nopad_bin NOT NULL,
  `checkpoint_id` varchar(255) CHARACTER SET utf8mb4 COLLATE utf8mb4_nopad_bin NOT NULL,
  `namespace` varchar(32) CHARACTER SET utf8mb4 COLLATE utf8mb4_nopad_bin NOT NULL,
  `task` varchar(32) CHARACTER SET utf8mb4 COLLATE utf8mb4_nopad_bin NOT NULL,
  `number` int(11) NOT NULL,
  `payload` longblob NOT NULL,
  PRIMARY KEY (`id`),
  UNIQUE KEY `continuity_lg_write` (`identity`,`checkpoint_id`,`namespace`,`task`,`number`)
) ENGINE=InnoDB AUTO_INCREMENT=85 DEFAULT CHARSET=utf8mb4 COLLATE=utf8mb4_general_ci;
/*!40101 SET character_set_client = @saved_cs_client */;
/*!40000 ALTER TABLE `continuity_langgraph_write` DISABLE KEYS */;
INSERT INTO `continuity_langgraph_write` VALUES
(1,'langgraph:plain%20支援%2F1','1f20532a-f87e-6c10-bfff-56c3087e980f','e3b0c44298fc1c149afbf4c8996fb924','f897855909bce7759e6b7d6d9bd9b90c',0,0x0134CAECAB000000B0024C038A0628B52FFD20B0B50400A24A23214069AC03A167D6D39A6A8A2E25904F4854A4D7E4391777643FCB262BDF300CAF0B8BC59364E0190014B0C70858C2959098CBBC5DAD96CB4767DCC627116FEFA830AF68EF072EC2D15F02BE1D76D3ECC11D19ED4E33E2698EAE3A9D9D52D580207CA2C27EED44D585B71FE64674A7185B0494E27857EA65B1B4EE700971C691388015A230BF5D395046EEBC22010042070505),
(2,'langgraph:plain%20支援%2F1','1f20532a-f87e-6c10-bfff-56c3087e980f','e3b0c44298fc1c149afbf4c8996fb924','f897855909bce7759e6b7d6d9bd9b90c',1,0x01A1F131A1000000E00252C8A23A28B52FFD20E06D0500524C271F50475507808022F68D2BAA77FDCB97920CC4CC74797CCFE3F90165C4CCF41ED32430158923DEDBA081AE5E748CC4820C8B3BDA70BB89C16D07C65AC286E4E07629E07D36ACC04B19C8F97BD3827AE9BD23B90457AFB39D880794BFCB9E73097C35BC3F1D9D685E1DC2FA6C85200450524614CA66FAA1101EFC9D5097AA734390E5680AC775AB1787AC658257C18C58D188AD5062FCBBD2C002B4F5520400262306EE695D992374507B),
(3,'langgraph:plain%20支援%2F1','1f20532a-f87e-6c10-bfff-56c3087e980f','e3b0c44298fc1c149afbf4c8996fb924','f897855909bce7759e6b7d6d9bd9b90c',2,0x01E805CABC000000A50252E2D36128B52FFD20A53D0400F2891F1E70B5D501F609D2E5B255C680B0F84208E9FFFF28F3F848EC29DFBCAA2A274DF3E7D3D1CBF2CF198BEDF97602F04CBE23DB809FC364DF4A00988A6AFBF879D6ADADA27E8AFC6B4EC4F67355F8162EAA82C35874CADAD0CFA90E3CAFC075E72A214852484BF11EA8930341AB0A850C3528101338198BF9F97550C4B2F04C010042070505),
(4,'langgraph:plain%20支援%2F1','1f20532a-f8ac-6287-8000-de9b06fe0f49','e3b0c44298fc1c149afbf4c8996fb924','584ca220993860a6da8c56369d210352',0,0x0173D03391000000DC0274F5ED5428B52FFD20DC55050002CC261F50475507828722F68D2BAAF755534296652233E32ED7C793096A98446626F48783C041156DC1B701F33CFD786EDB4318A2BCE71C3F8ECD584753CBCCC577ECA300F8C9187829E1690EDFB4A03E826F482EC1D3EBEC06E281E5F0B2E7DC023F15F04E2B0D349F5EE33A0B409212A2896C423B34490E0E5FA84BD3F9604BABD80CC518D1466B44645C10C58A06B114B21C47E5F00B93189EAD8F020300222398D5D5344231B507),
(5,'langgraph:plain%20支援%2F1','1f20532a-f8ac-6287-8000-de9b06fe0f49','e3b0c44298fc1c149afbf4c8996fb924','584ca220993860a6da8c56369d210352',1,0x015EE4CEEB000000A002D12C4C5B28B52FFD20A0350400A2491F1E50655807F828915D37968F26C3045B3E3333A1481FEABEE3F2496466420F4DF3EF97D10BB79F4358E3F72D05E8997D57C8013F6FAAC455E8262EF26CDFC38E9113F793F6B31B408D3FA78F2722381056C960177A4AC606BE4F28CB73375048A777ACA414EA751CE8294720A2780B15C92808EEB5EF11033B2C4CCF04010042070505),
(6,'langgraph:plain%20支援%2F1','1f20532a-f8ac-6287-8000-de9b06fe0f49','e3b0c44298fc1c149afbf4c8996fb924','584ca220993860a6da8c56369d210352',2,0x018E5CFF42000000A202907F1EEE28B52FFD20A2350400C2491F1C608775785A65EDB65AA9F06305B74A92C4A41A50B7FB9DE71004010DCFF3F3D9D18C7B4797F2CEF39B22EC1D7E5FE99AA31F7A69BAB2C1B202A7ABEF7CD9733A051E297EED57B8F3E836BA9A0090949736D983AEB4B5C4F98A75141D0656D2464498B1566A8620292E58A4424596947128018CEFFC646904C6D93B01010042070505),
(7,'langgraph:plain%20支援%2F1','1f20532a-f940-6046-8001-d30015c948f5','e3b0c44298fc1c149afbf4c8996fb924','d692a12851c64820b92cd7cfcab0cf7d',0,0x01D37B0FC8000000D6020C1CFC9F28B52FFD20D62D0500A28B25206035D60100BFD660F519D5CA880F59F6372408829418E20AF0399B394551A004511410E95283DF044CF3742DDA8128D386F050C5B9764FB7B166DD8AA5CF1D02E04BC6F0DA5C9AC3F93D079C43FC7E621378FA8288E7C796B215DED3E227DA1D1EF9F476107290627C66127BE9C44C9282F30B4E9BE98AC2B638DC16BDAB0E88ACD27EAB10F6A072C62E6111D6F990490C4D730E0503001C231884D5344231B507),
(8,'langgraph:plain%20支援%2F1','1f20532a-f9f5-6cbd-bfff-fd19b76c4b03','acad420d96ba598c44f7ca7befbe16f4','476958de916ae917f44e2e6bc92209ea',0,0x018ACD11E0000000E002B05FCC0E28B52FFD20E05D0500420C271F5067AB03010F85D8009DE290AF8D64A971445555BB1E2EB4BE049F446626F4898440828056726F0364F93942CC0EA80AAC60448C5B6C3616B7B5A81D8823E14D80FB441071A96149EEDEB4A0BE716F462EC1CFEBEC8489037C77D973EE21FE2077A561C2CC9FBF5795ADCB7B00474A863ED98656E87B07773FD4A5E74A2195D28AD03862C14CB56215522BDA485B18AC173676DC9D918758B6BE090300262398D6D5344231B507),
(9,'langgraph:plain%20支援%2F1','1f20532a-f9f5-6cbd-bfff-fd19b76c4b03','acad420d96ba598c44f7ca7befbe16f4','476958de916ae917f44e2e6bc92209ea',1,0x018492C5B3000000AC029458AC7A28B52FFD20AC65040062CA201D6029AC0E08CAB4DD9EC33446EBB62417455126FD78A7BB5759A2A308ACCBF2EB13D109B39B3B37DFF50D15E4157D4FC70937EFC870F530CC810815412AD21E4776BDEBF718693701FAD8EC60BE9BEFCAC832D90530CE4DB8AE093AC2DD85EB11C9D05CA9412154349688760E43AD5308A0753A213EC96866CB20AE3F0AD620617925010042070505),
(10,'langgraph:plain%20支援%2F1','1f20532a-fa0e-61a1-8000-94085be0e625','acad420d96ba598c44f7ca7befbe16f4','764454c8ea4d2a8efa332d20951be78c',0,0x017DF6E816000000AF0261A805D428B52FFD20AFA5040092CA22206067AA0388AAE2772B758A8C88A0DA32900D3997B5E33A9DDEDD174E0982200D8DC6095C6C6D101B2C08E8AF27C5CAB69B2BDCF641895FE7469867ACF3027771F3E9124FF2E2EB90936411EE46D725B7B8243767B95D60D5E540368081706906F9C0B2194BF83A626E9BA302D2267024A7740FF2941E556A38E80DA473202435031F5F7F09A650769E11010042070505),
(11,'langgraph:plain%20支援%2F1','1f20532a-fa0e-61a1-8000-94085be0e625','acad420d96ba598c44f7ca7befbe16f4','764454c8ea4d2a8efa332d20951be78c',1,0x011CD7D131000000A602C75DC67428B52FFD20A65D0400028A201F6025D601F84A6764E7E0E20DE817A032A1A3688120E82A7B3260221D86B5024DF3EF59EB85DFCF21ACF1FB9604F4CCBE2BE4819F2B0BAF00DDC4883CDFF7B063E4C4F851FBD92FA0C69FF76459744AD530E5E04058A5837DE8299D2BF83EA12CCF57B1D2232866B4C488385A42A92504ADA3C0905A047B48ABEF0F00A72C4CCF04010042070505),
(12,'langgraph:plain%20支援%2F1','1f20532a-fab7-66a2-8001-87f0271cd6cb','acad420d96ba598c44f7ca7befbe16f4','27575b1bea2824fbc56715484622acc9',-3,0x010119169A000001350216AE166A28B52FFD603500A50800F6D2422600C77803533FE99F06495C9F946D59DD0F0604A7F00D5C4F2BC12E57B3B02A1211A0AAAA0801360033003B0060F9008DD6E7B63A4B32B9AD4DF0C927E6EFC6A30747B81A129FEB81F3501439F59F84A3507C75A48B130849F27C72FC59B07CD331013EF90191CBF7BC71F0FE9694A14F9E776A3A66F27CEA47BD716BCD7D926436C5CF5A9F5C6751FCC9F506722627B3179EA2371E5F21A38C5F01757C619FD2F60F16E90C8C8171B16DB86484583F1AB8A28937D52C7C6AC878D1AC1B198804088B0897E2DA9D0CCB431F9B1AF10503998C0750973335EB291814D198E8A10BE86A07445AAEF0BA08549781AAB087A270969B612977E12A54765548BD0E0555F77061076255A3CBB60F010042070505),
(13,'langgraph:plain%20支援%2F1','1f20532a-f940-6046-8001-d30015c948f5','e3b0c44298fc1c149afbf4c8996fb924','1739ff6b66be4293750a1fc82bfb3b40',-3,0x01218F8E9200000138029B68506128B52FFD603800AD08002613432600C77803533FE99F06495C0F89ECAD021C8605A7F00D5C4F2B94047E88613CCCEED2FFFF2104360034003B001FBA490086F3B35BBE219BECD6267CFD88793BF3871C49387B4F809775E37912A28126FD3458DAB899A4C7C97ABA5F5F7F162CAFF996F50D885D5EFCCC83F97648197EFDDD53F32DF5F7C92FFACC5B6BF69324B7297ED67E7DBE45F146F23351539FDC383CC5677EB2035F21938C5F0165DC423FA7ED3AD8A37B14046362DB74A908356F2CF4441373AA59FAE48EB1A259F970201620241E5CAAA1EE5458186D746AD419FC97CB0B50993335EB4AB0E8C13111A3892873464452AEF0AA0C54D74355984349384ACEB094AB70132ABB200774190CAACEE1C20EC4AA45976D37010042070505),
(14,'langgraph:encrypted%20支援%2F1','1f20532a-fefd-6ffd-bfff-54ae5e5da93f','e3b0c44298fc1c149afbf4c8996fb924','3bed5bb9ee9a89e6df3ba007eb84bdcc',0,0x108D1B5E35845F59DC81DC9ADD78C4021A2B7244AAE67359DE51FBCACD7815768419ED10835584453B17223B69C6AF21AC2525E42D267DC8CA1802AB9F78CC179ACF56D26B94C9208052A5C2CEA4D5B19FC0E67F003426EAFBD51DB7388417B934E38E89B7E96BE3DC31A3C72B83AE13A473A12549C4133789120BE293B80022A261433D342A86C06C2B640F90EA165FE1B0F1839EE758FB6DB9BC8B12216AAA3B20F67F7556DE5524FA7DA1C0A545D2A26A8250091B22DD7E1E66E6010A46C19B99925ED62C844BCF7BD5FB26CB228E131DA46C3CFA143B49E44086627DAA7D7D5942),
(15,'langgraph:encrypted%20支援%2F1','1f20532a-fefd-6ffd-bfff-54ae5e5da93f','e3b0c44298fc1c149afbf4c8996fb924','3bed5bb9ee9a89e6df3ba007eb84bdcc',1,0x108D1B5E35845F59DC81DC9ADD25796FDA6AEEB532B438D8BE2B8C2928C248737367F53A1EB1ADA39FC750BE0A79D5C0101891F2D6A67A8AA0EB9FEB86D769E24978747B93E9D035EE1C9963CF50C307A04C720B8097D1F4F22C3BAB9851DCC6A1524F3827060A77C243FE53727504F31B5C08C7770392C944B7CEB6C58D3E3365B6DDD5EF2963941411189847F152D04B689380BDAD0ADFB0D59046EE6D10C2B4E7F16A24F2CF9BC2002B5CA8EABF41688EC253FB5AD142B3810F7A2EACEE830FA283D92674FCAB099E0FA8218D21672737F5D69F74E8772D7291B9B559A080183779909CDA629D22FE7DB00D2EB7A27DE38BF47E92E1347D),
(16,'langgraph:encrypted%20支援%2F1','1f20532a-fefd-6ffd-bfff-54ae5e5da93f','e3b0c44298fc1c149afbf4c8996fb924','3bed5bb9ee9a89e6df3ba007eb84bdcc',2,0x108D1B5E35845F59DC81DC9ADD3AD214DC57199E7002F2DDDF95084E10E63261C7C1CF8A05713E4D5A5C4192355208A13E1D999B8186AF9BF1BDB0023395D82BF514F6808A6329FDD1C2D357F6502578A681A68396E4F3B5D2E0516B5BA8C5E9712AC5E396B14381EDA4AC4E6968B0EF69D615183BAC2EC6787569B759E680627C310B9E4621C9004C8720E31279BE2CE07AE47BFA4C0CAC55439EEFEC1EDA645D50218BA16F00B0EEEE7F320BE95E9CC3BB2E7E86796B351926451C14DBBF9F312B25F2CF0BAE4F1C6CB1AF10AAD4E2622C8BD0FE60),
(17,'langgraph:encrypted%20支援%2F1','1f20532a-ff0f-6076-8000-725c255cdb69','e3b0c44298fc1c149afbf4c8996fb924','1650b0e83c7bb730e972b9a3c2f4555e',0,0x108D1B5E35845F59DC81DC9ADD6BDD5B287A07383830970821772698893CEBF463EB8FB59814654FB0C1A2047667378CF6F88195DEC0E4A8D81BDF23C15B6AD1008871A97C44C410E702AC81F4145A1A621F7280530BC4D8822CA07A062F5B54CFE7936004680CF372ECD702E13061E751FDE6AB1766EEB8120DA0E3BFEF8830694BFF9DCD297EB4D06F4BF7476985F1C465B85023F950032B027E946DCDA3BF69C6C2B928B81E55E2C76421509013D3AE80BC6EF451FD4CDE348352B30123C810673DBFB6C66E563442996C77C86CB4CF1B6826E4336C9A88A96F96A6FD8164C83590382DE9A2D6370EA766F9BBA6177EF983293E2E),
(18,'langgraph:encrypted%20支援%2F1','1f20532a-ff0f-6076-8000-725c255cdb69','e3b0c44298fc1c149afbf4c8996fb924','1650b0e83c7bb730e972b9a3c2f4555e',1,0x108D1B5E35845F59DC81DC9ADDE76A9383E61FE4ED7D3118B5BFFC9A45A0F856A3ECAF24B1C3FD46700BDE8D96C042844676920EBD43A986A1ECF077B4729A9A698990CD56D3E1ED56849511D6CC38CDD83EA6C4B52E76389290F708A6237B77E18E012A4A24B2A286877969C0645D09B5FAD5E9D35B03BD0FA00B5A8627B36C8E0E40D2C6135AA3B73F88691F5CFFF5F38B373734EFED4DBC13BA5146ED46FCF5787993A47284E95BBD2F3D7450BF9E922F306415AFDFCACC1B5E6243AEAFC964971BC58356675B825B8201C65736CF763B00),
(19,'langgraph:encrypted%20支援%2F1','1f20532a-ff0f-6076-8000-725c255cdb69','e3b0c44298fc1c149afbf4c8996fb924','1650b0e83c7bb730e972b9a3c2f4555e',2,0x108D1B5E35845F59DC81DC9ADD16F2A37014AC3A3F960AA2AB7C876FD6687A152AC3F4FD3AC52E25A02ED772A3D12E83E8B0FBC554774C668AF91D4C60E33F96F3B2A73F255892368D5516925D6A7ABDFD50364BFC5DFAB080CADC0DDE5CD477A8B4D9F0EF6F590726EC9A90228AC157C88B7FFEABD14C7552CAE1A837D65504912CD64366BD1CA73798224FB893B208FF6C398D6884D9E349C3A4061B49F69EB66D88BAB9ACEC043528A78097F798E1C8B422F36BDC9D4BAD712DD07DE7249B6E39FCA46817BFE38C13C2C3D5957E542D),
(20,'langgraph:encrypted%20支援%2F1','1f20532a-ffb6-6920-8001-4b0fba716cac','e3b0c44298fc1c149afbf4c8996fb924','6cd06780f6009c547eac3971ec0e42dc',0,0x108D1B5E35845F59DC81DC9ADDFB37ABCA36CA9882D486121EF09635C5AF3AB5BBB722260009D4666465224A2AC743765F7A947F04F64AD6F69AE8822D1592B2A48F0511A66CB6FD91A10A008FDEDC7BA6030857800D8FD053B556DEE90FC5BC99FE8D80535DCBB0CF86A6729DAD9FDA9E04CDBCA6E0CCB67F7ED23CBE39E56CBE6B42E5DFCD3E3785BF80FEF8BD03E0ACC24A999D24B89B44250A55E5CE00718C9DFF8843B12405487FA2AE779795BA8A35C8A45A501DF9DB42CD2F1D2CA507FD088664B374EF3AC76525E5B9D3F2D943D98E7AF32AFADA1F0D087CC531DD8AC0B91F3BC9CBE83EDA20A0D705AE87053DAF),
(21,'langgraph:encrypted%20支援%2F1','1f20532b-001e-6b02-bfff-bee968287a9c','8a0ebf1081ffae391fbb8644b7bcb71b','0549fb90951ebdb55a24854d917d5fae',0,0x108D1B5E35845F59DC81DC9ADD0FA54A250F7348F8719FDAF7BD67A4EF0723FD8CCD866151619141160DCCCD412EA69F05710FE36AAFAC7A29212018BA480A7EF943B0E1FAF908FDAD26CF1A0AD1B6403DF7EC34E242C03A73D1A12848B77B0CD71D846FB76ECC405D46A479A93033B3140A52A26512C3185C7E7136223A257C18A2CC69B0FFE9138F23C07CDF2D0689A68459D630BC61F51EAC1129E230FC74ECE13125C182E45109580F924363119EBFCC9F5712027F491470088BED3F01E333374EA1009793C9C172FBE42F4E2C3C8B56BB2B8AC22481B4D685DAE6BDA371A3CDD794D9CB74F15DBF296D463AC2374BA09492D6827FD3),
(22,'langgraph:encrypted%20支援%2F1','1f20532b-001e-6b02-bfff-bee968287a9c','8a0ebf1081ffae391fbb8644b7bcb71b','0549fb90951ebdb55a24854d917d5fae',1,0x108D1B5E35845F59DC81DC9ADDB109FCBC4ED264BA994A83766773A8367510C42E569827E1D3661368A2392FD50254EEA114C34B431DB10C414F314CC8A720E2E3E9FC27683DA19207FB2DE94D884ABEFA7157D2B6F6804436EAC5BED6DBE8AA1E11B8371B1C38D01CCBDDCCF7EFFD26567BF86E5E53B1FE955450ACE6EDB7F31024556BEEE2910AF1DC62E98DAF3A6ABFA007D91536659B2EF18FB43752403F6AE64FA217FD48B8581C7B79190FF2E42D6688C6525AC7AF27A7DD1C3E950B90053EDA2B27B988D480AB2F33F583EAEE51B273DCF017B36822),
(23,'langgraph:encrypted%20支援%2F1','1f20532b-0034-67ed-8000-de8496a0b67e','8a0ebf1081ffae391fbb8644b7bcb71b','9a6b64a4c823f0fbbeaa1eb45ef21d11',0,0x108D1B5E35845F59DC81DC9ADD5B4C09AC400ACC1C708C5CF82A53896FF82092FD3064D13247F49D81D77024650AF8600E95B60FA509DA36E18C8D04AA11617F497CDC911F5ABB91B47F882D211E85DF517447012CD5A33ACF3AFC9BEAD237C5F6EC24F243962152C0AF7EE294D263797EDD7AED21D558D7EF4B3EFA1786499F8019F186A0E9FA705843339418B4D46D6A7190BF74A7CD359A82E76523A594BDEA2DDA3699335DC3174E789F05443490E456ED6BD9C96A76C7A70FBE70359DD5091B88CBDB5E8F14E2F883C767B9AB3D14690FC3E585862DC3FF1CADF74069),
(24,'langgraph:encrypted%20支援%2F1','1f20532b-0034-67ed-8000-de8496a0b67e','8a0ebf1081ffae391fbb8644b7bcb71b','9a6b64a4c823f0fbbeaa1eb45ef21d11',1,0x108D1B5E35845F59DC81DC9ADD71D8E0EC41F8C62E6EC6E4ED990391A1B5C451369D60EAFDFD6A53D0C0C138E795BF2FA975BBE0A542FC088F1413C5643986D4D93E3C1A57DE862AC32E70A314B4129F663017C62483B389DAEC67A4590C91D60704BC4C8CB7DDE29E4BBE369F3E0BF03EF3233D8DE12684D3833B47F7CCF069537AA221A5D24D4F58A7A6161B6DF05C3A8A1383C85571CB943202C8E09BC30FD9AB73DE21C7D26D57DE9F41546F6617F98E14BC7F3CA5F7663FFF32CBCABBCF9CDD80211862E494335DB49B1A41867A58603C530B374C),
(25,'langgraph:encrypted%20支援%2F1','1f20532b-00e1-632c-8001-5f50b2f6b843','8a0ebf1081ffae391fbb8644b7bcb71b','c4e781dcd585d20523083e2bc4cc141d',-3,0x108D1B5E35845F59DC81DC9ADD5748E15BB85BEDB6CDAB19C36B3CC41F8BBD93CB38CDB9BEE6930DC485E60E7C2640926CA7DC4FF807C28EECBDA002B3BC7418677629A6BF0C76E4F7BCBE0E1C6026DF75602A286FDF27A0135A7222709F566F962833EADA7390998BCFB673BF7BAAF0D6A4E686C7DBD4D35173FC07886E9D79E03D61CD5828B3EDE417F1DC736B8A583E6F1EAE5610A91185B9AE0297E558FAF1D106E81A6281C087B7138F03E2D28F521CF5E4E202891F70A7A10AA48CB637C729D457B5B4949EC01348F007AEDCEFC904CAB9F856C40B9C4C2739A07C142406604579FD9CD31EA75DCF92616858B2E1D3FD06851622001BEA688535D73632D5EE0648C49DA40D099955EDB6A31D588A6848785DD141E5339F9E547E50985FADC61D9B735AFCE01E68BD0EC0778458CCD0A3C53BABC289B3655F5536E9E623A2FA0AAD499F9A5E60F7134E05119ACC6BC3A73D698FC6659DC3FE6014B60696),
(26,'langgraph:encrypted%20支援%2F1','1f20532a-ffb6-6920-8001-4b0fba716cac','e3b0c44298fc1c149afbf4c8996fb924','f372195a901e2058f97726163b34e2d2',-3,0x108D1B5E35845F59DC81DC9ADD26B8E3403B25B6772C4AA06FA34C335241E0E10698600A3FF511A777607FF23E4905E0F5DBA038776D564B81CB3C41BDBD4420571C2A96B6B4AF16112403DD9603E595E0B32F2C26841B7A159CC9ECDAA94492A985D0AFE8592EA4BF0D55F4680ADDB041B0705A5BBEECD7B5E7F9ADEDF2107DE4E74FC8CF2C4F43E4C51504E4287BDF33A09B815D0EBD165C3E9DE61C4BB2B9FD4708AB9B9AFCF51E3F91364B88701ED3413130DB91B1BDA889F0BB5AE5F262036AE828AC89ACE1EA674E7C08013D1AE86B076E1A9CDF69D38EE5B2CC9328497612AA29A1B414931F750D75BCE6ACB63C832B325414473C1C534D5A413D964F13CCBEDAD2155033BF673BBC652C9042CD995C71E6ED2A4BF9621C6D8CE2FF566A877FB9402EAFD6E2B407416222E9D7DDD477FD95AE57AA693AD462928754F069F407ED0F2CCA3CA213C3246E252719FC5F826801E9BB798FDB5BAFA332C653B2D99A2E),
(27,'langgraph:plain-asking','1f20532b-19e9-6000-bfff-00716d5b0d3a','e3b0c44298fc1c149afbf4c8996fb924','9d01292e7e1e5bba4826576c6a10f6ca',0,0x01BED62482000000A802C703F9C128B52FFD20A87D0400228A21204065AC0E006855CA77FA89D228C458C292F1199E26E1D9134439D6CC388A7220D7F56529C4CA7088020886FE3E489A323C3BC4F07468F4F79E55BDF5DE94E480B33B00F2EFB225891FE6AC789F1A469474F6DD3A71A5BB0226253557B6D3D3DC1DF8FB5379B23BC3350C6172285069ED10A6B181704B08DDAD68B839BAE3EF31B110E57A2B010042070505),
(28,'langgraph:plain-asking','1f20532b-19e9-6000-bfff-00716d5b0d3a','e3b0c44298fc1c149afbf4c8996fb924','9d01292e7e1e5bba4826576c6a10f6ca',1,0x01DEAC5FBD000000A502598AEB0A28B52FFD20A55D0400F289201F5065AA0E88A8D68E3375BBF22D4664182E22638D8447880FFEC1496466420FD3F482E100BD7D80F4647775E7B164E6F3F69600F4527B57C889ABD3D84F7D90F276D83172F3AE8AF6A8DD53E3D57769C474EE061484552E6CA623B91BF0F686B25467055BD839C4485CB29A1D6F7171F04208DD4BB070B3C28CB72B887526D34B01010042070505),
(29,'langgraph:plain-asking','1f20532b-19e9-6000-bfff-00716d5b0d3a','e3b0c44298fc1c149afbf4c8996fb924','9d01292e7e1e5bba4826576c6a10f6ca',2,0x01A1FADA35000000A502A1FF971928B52FFD20A52D0400F2091F1C7089737DC9D8BDD8D8A083E9CAB7D2F4FF37D2FC069F65FB71F55F4251F4E705093FCB9EDE1DDBF3EC14F0509E636FE2E9B0D9C72402A6B3B47DECF9E6D6D6599E8EFC637688EDE9AAF02D7C5401A93B3A6D26F073AA8BE71DB82E7D19AB59C69243618AE2852C6A0D645532605681667999753CCF14D4F02C3C14010042070505),
(30,'langgraph:plain-asking','1f20532b-1a0f-6b5f-8000-a3721fa21730','e3b0c44298fc1c149afbf4c8996fb924','bf23cbe70671a32fa11eb849a9073641',0,0x012E5CA2C4000000AD02450FDC2628B52FFD20ADB50400724A2320302B541D8870EBA8EBF4B3FE355BFD223967A5763EDDF3E73F7E161206064A09D37404214826024D1A838284394860F87BE13A62E5EA4EE4CA44CFDFBB3AD84BEF7D27375CDDD27E6E5C907F9F4D2937F18ABD43AD3C975EDD2E0C490035E7AD7036D35085F0E1EF8DE5AA1E8BC319AD2902318058CD70C5E283C9155BF3626EA009C696BF4B05E8446C2F05010042070505),
(31,'langgraph:plain-asking','1f20532b-1a0f-6b5f-8000-a3721fa21730','e3b0c44298fc1c149afbf4c8996fb924','bf23cbe70671a32fa11eb849a9073641',1,0x01ACE4E5B0000000A0025E5230C128B52FFD20A0350400A2491F1E50655807F8A846A619544D857EC196CFCC4C28414CF7D4FE1664C4CCF41ECFF3EF0DD60DBBA34358E3F72D01E89D7D57C889A33765E23274971779BAEF61C7C8CB3B2AF6B31DA2C6A353856712401056D960177ACAD602BE5F284BF46720EC58CB0D9EA048EB6046624425E9ADE6A418A10BA594EF13433B344CEF04010042070505),
(32,'langgraph:plain-asking','1f20532b-1a0f-6b5f-8000-a3721fa21730','e3b0c44298fc1c149afbf4c8996fb924','bf23cbe70671a32fa11eb849a9073641',2,0x01693F5866000000A202AF16EE5228B52FFD20A24D0400C209201F5047AC0378AC9D3BDB6CEEF10CBAAD525555588218D52F8406974C66668701CFF3EF0BD60CBBA34358E3F72D0DE89D7D57C8CDD10B7A697A2E015DE5459EEE7BD831B2F28E88FD6C3750E3D169C213212008AB6CB0037ACAD60EBE57284BF4571CCC58CB151E31A465B022F1A190F45673520CA007A592EF91A509304CEF04010042070505),
(33,'langgraph:plain-asking','1f20532b-1a9a-65c4-8001-e92f8ac13428','e3b0c44298fc1c149afbf4c8996fb924','f3c4658221cb0855983071a5e3502767',0,0x011A3F8003000000D602526246DD28B52FFD20D62D0500A28B25205067AC038087A23D0546B53EE243AE246888CC4C6801DF98D1F903CA8899E93D513410B9E59ABE0D98E6E97B1C7C305E069B630A6FF29653186B84B70AF65A3924A0978C81772ECDE1FA9E05CE217D3F71099EBE20E2F5B1A5DC023F2D7DA293C3239FDE0E4202A4189F89C45E3A3111E4E0FA82B3339DBB71BF0042025F538D17AA2D3851C73356C1C250D8687D3D641043B3CEA103001C231884D5344231B507),
(34,'langgraph:plain-asking','1f20532b-1b21-6ada-bfff-fbaf86799ae3','ebdd8ca3d2143fff5a7de5b56ebf1892','5055af14dcc64398e6380cce8089f4b4',0,0x016951EB6B000000B102B554A81E28B52FFD20B1B50400B24A23204049AC035A9B9D2D56F6A3155DB4B234A54132333B4F94C147BADD291645D1DD89C493444081065161080694A5E040E1ECC7EAC9EDE88D63B94CE7EC2D19E811EC5D212F1C9DC676AA4B7867871D2333EE48B13FDD9C1A8FBE4B1FA673F78020AC72612FFDC8DD86B3339425FA6BCA686A352B2E9232BA2523E0786971812480839D720B39FB43D866323D22010042070505),
(35,'langgraph:plain-asking','1f20532b-1b21-6ada-bfff-fbaf86799ae3','ebdd8ca3d2143fff5a7de5b56ebf1892','5055af14dcc64398e6380cce8089f4b4',1,0x01570B9069000000AC0266D67DCC28B52FFD20AC5D0400628A201E7025D601F804E9B27935758D285A8C48CAAA2A1C68517C26976F5A552D304DF3EB8DD40BAB9F3316DBF5ED08E0197D47C6033FEFC70EE9CC58784E05A02AABF153D7B36E8D95F543E85FAB80D87EBE0B1FC3657770188B6E591BFAB9DD82EB15C8EE3C5159A84CCDC904CAA2152A102341898903110C5EB9D2717D72588085E199010042070505),
(36,'langgraph:plain-asking','1f20532b-1b44-6625-8000-1b936108c000','ebdd8ca3d2143fff5a7de5b56ebf1892','ea0739aee1be184f363d87bbd06cf05e',0,0x01014CA479000000AF02B15FAC9928B52FFD20AF950400924A221F5067AB03A1A8426685B7FA5A9B842CD74644AD1EBACD38A4410E282366A6F78BC50916BA3680EE15A43EFB81F0A2EEE688D52E2CF0ECDC08F20A769E4F1337977B482227CEFE5851D4B037883DB28353B93947EDC508CD83D800E6BDD9ED718163B796707683D43647D6319094E1D20A24C7486B8FC12A1D74AC3A6E57A9AE80B327878658545E11010042070505),
(37,'langgraph:plain-asking','1f20532b-1b44-6625-8000-1b936108c000','ebdd8ca3d2143fff5a7de5b56ebf1892','ea0739aee1be184f363d87bbd06cf05e',1,0x0149FB16DB000000A602FC2B8AF528B52FFD20A64D0400020A201E60B5D5018894CE988FC3F8D3FA055B063A8A1664A6AF9FCEFF3C6318064B4DF3EF8DA317763F87B0C6EF5B0AD033FBAE90037EAE2CBC0074931779BAEF61C7C8C9FB49FBD92E51E3CF7BB2645D14D530A5E0405865837DE8295B1BF83EA12CCF0F6614D44A4E3D028292620FA55E0A15C65BC8BDB798D9E07B04D19485E999010042070505),
(38,'langgraph:plain-asking','1f20532b-1c03-6357-8001-d6b56ed90661','ebdd8ca3d2143fff5a7de5b56ebf1892','914e2823d2bea397d708f8f2b70ef34a',-3,0x01F33F2C2A00000135027EF660B428B52FFD603500950800F6524226F0C8CE03A2F089A8CE6654339624A07BD7615BAB65DBC63979408F101E5C2F42CDC033F0BC17360032003B005C780118CEC76EF9A66CB05BBBF0F42BE2EDCC67F77920673B0E3EE0E6812ED4CC8975936588AC11D0734613B19FBED62C175EF12F014F1F3AECF0E2679ECBB753C2EEE9EF5E8A7FA1BF477EC967DE5AB18F20B8454FB3F6E9F3ED79B7929F990D7D70E36EF49EF99AA1DA3ECD403AAEA18F03D775A60916C030F814D7A54346A739D5D016CBCBA525E9914BBE044BCA51C43B40504C6AA91F6C644898A47AE2D3990B0A0A4F90C855B4A4BB4D73C2270F938A99B963824EED304B951E95C8562DB9AA11B74D11644195054F2D25155542AE07D490A84E2F1A5875DD010042070505),
(39,'langgraph:plain-asking','1f20532b-1a9a-65c4-8001-e92f8ac13428','e3b0c44298fc1c149afbf4c8996fb924','9ca277bc64d8de9a696328c36ba2900c',-3,0x01163D6C9000000138029B47F76C28B52FFD603800AD08002613432600E76E038035434C24100AB44E4AEC0BA2E97F0BC3813F342BA6073CEB9AA9271101AAAA8A10360033003C001AF92080A3F5B8AD7ECC83DBDA04A79E11EF763C81155391E54594A1FBFC54DC07FFCF079119A06791F843E22F17A79E35CB8557F44DD4A1800F6FE68E73F86E4CD839F5DFA5E81BEA3FEA4BBAE3D68A7B04C1173DCD5AA7AEDFF36E06BB331FEAE067DDE8B9E39A0F5AA1DA3EAD40466E618F8BEB1A260B7678107C8DEBCAE1A3CB9A82648DE5E1D292F2A82BDF8125E188E21518342CB5CC086C7C4819496DC69731E70108082EC0C055B4A4BB4DD3A2272F231B13EBC8040DB5C334559264285BD5E0AA46DC36451307550E206A59A9A872724920884475D901C1AAEB06010042070505),
(40,'langgraph:plain-answering','1f20532b-1f01-6731-bfff-98b608d6a1a0','e3b0c44298fc1c149afbf4c8996fb924','02da29fe02274b5ceb83fadb5a4748e7',0,0x01ACDC89C5000000A802DEE9825228B52FFD20A885040022CA2120404955071AB2A4ED9B03066688822D53477AEFE4A695E06A6C872BEF1886D70587C30D632089080A12050366EE4E08B4E4E3E90CC25191CDDD3B46F306F78620273C5D41807787ED38BC204FCBFDE9A3819CA7EFCE87A7DC0548104271612BFDC4DD85BB2F9363BAAE57B4F794F5634AD9625510DA942EB654806ABFD6F4EEC9C13292E70D01010042070505),
(41,'langgraph:plain-answering','1f20532b-1f01-6731-bfff-98b608d6a1a0','e3b0c44298fc1c149afbf4c8996fb924','02da29fe02274b5ceb83fadb5a4748e7',1,0x014BE8A6E4000000A502023628FC28B52FFD20A55D0400F289201F6067AB0388AAC66E41AC0D56FC95FF652E4F00EEB5C5A8C71567338720087889C40304060E6737003A32F27343C27089CCD91B1AC823D87B3A2EF8B97CCDCCE4A09CDDF57B5C487E0AF6A61166BE9FEFCA8665DC251CE7265CD74B3770F7E0EC05C9F05C533B566BAABA29A42A313A0C5D48934AA850EDB6969E5D215843647944010042070505),
(42,'langgraph:plain-answering','1f20532b-1f01-6731-bfff-98b608d6a1a0','e3b0c44298fc1c149afbf4c8996fb924','02da29fe02274b5ceb83fadb5a4748e7',2,0x01E9F11E53000000A5024E8A105128B52FFD20A53D0400F2891F1D7029AC0EF69241546F1015609AC47E89FFFF9B224F6CC0D2F6E9F4FF42CBF2EB87814EB8B83963B15DDF4E015ED177649C7073B8F81D8A0015311ABFE27AD6AD3162DC08E85F1707B1DD7C173E86C92E80612CBA654DD0CFED2E5C8F4076E68916A1D6CAD42B9D4C880F31A43A89123A0199BD94CAEB8F823548185E09010042070505),
(43,'langgraph:plain-answering','1f20532b-1f36-685b-8000-8254bcc89355','e3b0c44298fc1c149afbf4c8996fb924','411f645e582592d8f46fdf3135e688d0',0,0x01BCF4481C000000AD025605E3BF28B52FFD20ADBD0400728A23223067AA0E08E0F6F43EEF7FD66F3975B7089D7D53CACE1727746BDFCF92911191C201D37445492C33802ECD42B130000206776F4847305EDD615899E8B97B57047BC9BDEF840757B7B49FCB05F2EEB329850D5F19EE50C7E7D2ABDB0108C9829AF3D6379B69A8BE9770F7C6C2AA9E48661C593B1AD1164BB8AD6E7C58CD9072454690E36086BB4B82E744D05E0A010042070505),
(44,'langgraph:plain-answering','1f20532b-1f36-685b-8000-8254bcc89355','e3b0c44298fc1c149afbf4c8996fb924','411f645e582592d8f46fdf3135e688d0',1,0x01858C6112000000A0021D58945E28B52FFD20A02D0400A2091F1E70B5D501F609D2E5F25AEA80B01892B2F0FF1F4A843D686DEA3C6955154E4DF3EBD5D1CBB29F3B37DFF50D05E4197D4FB7013F6FA93C55A426FC36B2EB5DBFB709FF14FAD80C60BE9F4BC3C62638CE4DB85C1F3AC2B506AE4FE4C273A471629694D1058512C20AB562025283D610E3E3308C545CDF102BB1AC3C13010042070505),
(45,'langgraph:plain-answering','1f20532b-1f36-685b-8000-8254bcc89355','e3b0c44298fc1c149afbf4c8996fb924','411f645e582592d8f46fdf3135e688d0',2,0x016228AE88000000A202A701BAC428B52FFD20A23D0400C2891F1E50855607885085ED4ED738026869B64A555561C919AC6CFE16C4646676184DF3EF97D10AB79F4358E3F72D01E8997D57C8CBCF179D2C3D574117719167FB1E768C8CB89FB49FDD1235FE9C1A78BEC081B04A06FBD0533216F03D42599E1FCF29D7D44A5D58481D6EA15E8E8096E03DD49C61A4A406DFBF842114A66702010042070505),
(46,'langgraph:plain-answering','1f20532b-2048-67de-8001-3292ff2b4cf5','e3b0c44298fc1c149afbf4c8996fb924','2bcec318a1ee162a677d549d600670a0',0,0x0178DB56DF000000D602186F453828B52FFD20D6350500A2CB252050655807001F21C6136C36F7316812E8C67233331521788E9BBF42465455D803CF13F038E518BF0994E5E8AFBBB548706BB1D694322884EE3DE81EA159AF89DC01E05BC570CC9B2C87F3FB0E3077F8DDD42970F40451CFAF6DED2C1C478A9F687A68ECD19B41D801AAB5B9B276D2892B65C1F905665EF46351B618A32A3A95E2118BC48C48532B8C995C2BD483DDE7238A342C93B91303001C231884D5344231B507),
(47,'langgraph:plain-answering','1f20532b-21ca-69da-bfff-444151a725a1','7824581dc36a3c0239c3cf706c4da471','6baa933b1ffe72c342968becfb468413',0,0x019AF3EB3B000000B102A75BE5BD28B52FFD20B1D50400B24A2421304BAC035AE0B5196D156F0F04D52D3348CE59A92DDA9CC81794016AC08888E01289C4158560910873710C0A96E62081E1ED47D2D5BDA73FD0D1A6426F6FEA608F68EF2B5DC3D3ED6CE8C285F876D9733A073EADF6A81F74E7D3996DE46C650648525ECAB29B8E28F3C3DB1DEB68BAF190C8BA408EA4588AC163292620B61230E2808ACF6058C1D6DBA3023FD5D92302010042070505),
(48,'langgraph:plain-answering','1f20532b-21ca-69da-bfff-444151a725a1','7824581dc36a3c0239c3cf706c4da471','6baa933b1ffe72c342968becfb468413',1,0x01764FF1AA000000AC0207A2966228B52FFD20AC750400624A211E6029B00E78AD2055ABDCC82C4216C9A4350C6BF2A319F673170E5C92E00A4DF3EB09A317663F776EBEEB1B2AC833FA9E8E137EDE91E1D129CD81081541AA823C8EEC7AD7EFB182FC287D6C7630DFCF776564B9EC021CE7265CD7041DE1EEC2F58A64783EB0A2AD560561A8841642249404B44602433B506343B2D44AD7B7823558589E09010042070505),
(49,'langgraph:plain-answering','1f20532b-21db-6cd1-8000-c45662bf297a','7824581dc36a3c0239c3cf706c4da471','a879b16102bfe919bf7546b5c2fa7bd0',0,0x017EC538BD000000AF02CA3D88E128B52FFD20AF9D0400928A22205067AC03A1A8A2DCCAD1E3FA08F2A5F480750D9AAA6DB44738BD426E6666D00489C40516BA2680EE0DAC3EBB81F0A3EEE886D5661E78766E0379043BCFA787A3CB2D28910F677FEC38DAEC91628FECE0748ECE513B61A566416C027A6F767BCC70ECD60ECEDE486DF45D972C359C333820A92E2B15BB14699345D252C7722C807276A5D00C8FCA2302010042070505),
(50,'langgraph:plain-answering','1f20532b-21db-6cd1-8000-c45662bf297a','7824581dc36a3c0239c3cf706c4da471','a879b16102bfe919bf7546b5c2fa7bd0',1,0x014B54BA92000000A602FD569BDE28B52FFD20A6550400024A201F70A5CE01680455EEE6D55BFE3462654BB10C54859128B1D92CDB4FABAA050651F4E78F841F654FEF8EED797604F0509E63EBC0D39D47530066B34D1F7BBEB9356DF6A9C83F6601B13D9D9F3A8509221A9E1BA4EEE856F3819F5BABE0F906AA4BDF658AA107630717942A63A8629942ADB2893208844196B03CBF002CE7517828010042070505),
(51,'langgraph:plain-answering','1f20532b-222e-6098-8001-ce14ca084e4d','7824581dc36a3c0239c3cf706c4da471','08b2f0b1bfb2ad2839f99666c75c2ea4',-3,0x01B2E6E3BC0000013502D3BBDCC428B52FFD603500850800F6D2412500C7CE03E0FE58549765266B91828467BBD733816FC4798347E0728C66EA494480AAAA2604360032003A00DB670198BDC35EB7CEB4D76B3D78F913D076E6B324204F5241E248586AB274A1E6528FD3E47BA1067A266A2A50F7E567AD6E9F05FF122F5F2AE8CFDE677EC3B6671F7FF9BA8FE05FE4EB705BF199AF15ECA1E76990D36A7DF95B739C9DE067A246BEA72F0FB9673E1AC141E93482A8B0841E52987526843ED54077C0B0FC553C6F4622572E0E8F9795C3FDE82C9785A7064750708044C60CD1B0B2AEC8E8862EE32D06062F60C011F0B22C6546903DB92B1E22BC1591376696C8D680A64611F4C91C945304E59765EE069FCEC362541688B9557C312DAC04756036010042070505),
(52,'langgraph:plain-answering','1f20532b-2048-67de-8001-3292ff2b4cf5','e3b0c44298fc1c149afbf4c8996fb924','5432486e155431d87d2ec0d4146921c1',-3,0x011E7670060000013802667FB3CC28B52FFD6038008D08002613422500E7CC03037B1C410F02DE5CEE1279451C3B98351C213EAD697A26ED600141220254551521350033003B0059883B00276770D38C31DC6D4A0F3C7AE5FBED383461E946D3C51085F27CB5FFD4E9FFA9147B1F2B4DD87090208F7E33AA79FFB926D10304B0F7D51DD7EC6FCCD31E1D6FCCE79AE818CC1FBAE3947E1BEC3AFC6D19A51E3DE36DFB8A75277AA277B86A7073C72F38190162E13242C878C2060FD74352320B140197B8AEEB51FA66C7E25EACCD62ACEA8239C265ACCA4A8FADC020219960AE6182545543C74670D76A1E9B8D0F20ECE4B3AAB7C84892E556C344643323EA305866A23D0C329B8A59C020534FC5D45646E6879650A4725C1A0AA951BA2135AAC5845C1F010042070505),
(53,'langgraph:plain-answering','1f20532b-222e-6098-8001-ce14ca084e4d','7824581dc36a3c0239c3cf706c4da471','08b2f0b1bfb2ad2839f99666c75c2ea4',-4,0x01C201EEE0000000AE02DA5BD87928B52FFD20AEA5040082CA22205067AC03A1E8B7866B7CFA6C5421846498CCE48E58B7CD9EB4065B90ABAAAA9B8BC50B05010334007062808039B7EFEB4A69B97CF4C7362224F3F58E89E78AF59E700D8EAEDACC94EDA87E1D76D3AC63472AAD3BCDCC6C8EFEE4121084332A6C443B51F5E0EBEED988DE0E012D51CAC1504CA5A61849BC1C466ACC48428E64499485BFDE0AF4C97DAE08010042070505),
(54,'langgraph:plain-answering','1f20532b-222e-6098-8001-ce14ca084e4d','7824581dc36a3c0239c3cf706c4da471','08b2f0b1bfb2ad2839f99666c75c2ea4',1,0x01A2CA3AE6000000B70245EECB8F28B52FFD20B7FD0400128B25224069AB03A1197A2BD84681B22F6D33A2C140E6096BFD9909A00B63A8425C15458D0B8DC60D86012659002F0E88170F044C1E50160B10AC3198F6EB6A69EBF8E8CE73B5B1F3EB5D17F78CF57EA45338FAA53D9F9700BF2E9B5217DF11B2AE689E0F3DBA631D0092F2A94D76D38ADADAC2D7E375151D2604A0A296C4A19E4A50719298418E04999394200AA32C0C7F1D2234C7BA7B46010042070505),
(55,'langgraph:plain-answering','1f20532b-2048-67de-8001-3292ff2b4cf5','e3b0c44298fc1c149afbf4c8996fb924','5432486e155431d87d2ec0d4146921c1',0,0x013374AA44000000BA029E0280EB28B52FFD20BA05050042CB2522308956070B83DA29A66CAB8710545BCC57E55903D1E34E772139D7CF8207058582018FC70F07022619E21A88C48B88022611288B0609B61C4CFBF50081B6EC7EBE785C173BBFDEB571EF58EF4632E3E797F66C5E02FCBA6C4A39BE9FB4CEB49B0DFDB9422B18CD188E944D6DB297666A6B0B5F8F97EB79529D4044C14E8A82D83D464E3123A73C885EA21A6020495F878AB6B07CEF08010042070505),
(56,'langgraph:encrypted-asking','1f20532b-341e-6619-bfff-52578b765e5d','e3b0c44298fc1c149afbf4c8996fb924','1af901a3939a5323bb47be8d89138905',0,0x108D1B5E35845F59DC81DC9ADDE999EB0686691AA1B9EBC52411734DE7E364109E76AC867BA935879B161132F3AC48194BA225C961BCC4BCBDACCA8A735C395ADB459EE0DC921A655B5B440D7286025E72508D50DC863A1D7176FB0C657CE1A575C7B8803E158A4B0D7BF5AC6B0D8EB1334E8BE5D560F846FE9CD80C368F60EC9959C09D992207883B749296EE8DE2B6B8A7C0205DCBD7D912A6B4E50DE2BFBADA8B6046907E36D47FAC8BA71C8C1E4DBF3043FCA5B484D6F7DB824DCE1FB0A71E77E53EAF310EA2C1C713375288C4B492CC708DC6399002A8BF2A1125),
(57,'langgraph:encrypted-asking','1f20532b-341e-6619-bfff-52578b765e5d','e3b0c44298fc1c149afbf4c8996fb924','1af901a3939a5323bb47be8d89138905',1,0x108D1B5E35845F59DC81DC9ADD54362C77C01A8E70938B282D2AAD9B5ADE501BAAC68AB3D9CC90A7E5331BFE99350096E1CC0333DE8F97FD505B137AADAA98032D3C7FBE37D298DA874F4AC897E8C7970499879A188B7C25F1CE603A43B870A8703A0966A6EEF59AD5859484612D1A8769E2D5FE5A071CEC4901376AAE66AB046C8A8074E2ECDD853C90B1D2E095E483F6EE39EB1E9BACC174FDDA3A919E04FBEA4F477B1952BDDDC092165DCEBD1FAA91340E8DF04B26018C895900479DED8E6C45D87D292685D2525C1D15AD21E0852015983066763B),
(58,'langgraph:encrypted-asking','1f20532b-341e-6619-bfff-52578b765e5d','e3b0c44298fc1c149afbf4c8996fb924','1af901a3939a5323bb47be8d89138905',2,0x108D1B5E35845F59DC81DC9ADD7C5A5D7AC64EE3D8FE59AABF6C19B4E74B9187660AE429CEED297C314A4D8D510D1799C06BF643E7F2C31A170A9ABB93629B5DE6D38A183AE2962DF56A6C8F4E183BE5BFC345500C80CD15B87A933E7DBAF31330444242704D74E40070A761B4D9320BCB03D16BA4245F56B538923527103D8D94476898BFCB5F694508C707D09D41BC0E77305191659A965D8D0DA9B058F62288DED52ACC81BA291779787B28E62CD4C846B9D1C447D2F038A8F585DD08DA770B5272D5309D7700DDFDD5C7BA4ED3DF6269031B3E),
(59,'langgraph:encrypted-asking','1f20532b-3437-6652-8000-98e39affb138','e3b0c44298fc1c149afbf4c8996fb924','0eaa15e5d12e136ffe7521317be97e69',0,0x108D1B5E35845F59DC81DC9ADDBD4A705871FCE86180F0A89C046C15BE6BC804E6E0E0C3814D13FD65DEFEF7281AF049B89AD6418381C53E7F6675D1BCCB04EF5FB56226A17218D6856944C6169951E706B3EDE1569F07B603B700D9194FC768AD17A5662AFD5DB5C86FA8CC82E30E304E02F6CE694B0F7670B8DA05624F168B7BECAE0885C65766B2CA36C10B6BFB2CA0CBBA60BF0B728020B5588EB9E41056D87868F2DBFB53E44AFFE95B23AF9724D83C46C3280CAD97D36B35F98507A4F4272E172A6046548564475C046684ABCD7ED32FCD6ED6F6223ECD46B19C91B369),
(60,'langgraph:encrypted-asking','1f20532b-3437-6652-8000-98e39affb138','e3b0c44298fc1c149afbf4c8996fb924','0eaa15e5d12e136ffe7521317be97e69',1,0x108D1B5E35845F59DC81DC9ADD53C8BFE42A6604160C0E302272B1B4FA1A94CAF24EEA099DE5EDEE61ACFD89E427F7501FC75C376C479FD152EBF7481914AF694A0998D5C395EC3D1DCE26C185925CF235C1EA39DFC87A010A6900153F8DB10B56D537EBEDAAC7713C586E484054717B3B53699B6FBF441A124734DE4657F6433681F7798E1B65717731AB80CD5D6D8A00502462C6DE6BEBEC10F2FD6C46D58030B06B5F5E9173F96A7D919769905EA9508D164269C022D132E1E9168332DE5F7974CE564A53BA36131A7FBCD800),
(61,'langgraph:encrypted-asking','1f20532b-3437-6652-8000-98e39affb138','e3b0c44298fc1c149afbf4c8996fb924','0eaa15e5d12e136ffe7521317be97e69',2,0x108D1B5E35845F59DC81DC9ADD5B9EB21FA0A67EA227E9AC4F38670CB68075074BD168E270985FCAB3CAF7EF5C4732DE0A210799D9FE84D6351D831BA4BAB52AECA8461AE8441C72B31663A4162BB1C803E1B37E4D014E53815D89C55C6C520CFB8200AF9E02D0B604A6568041D8260FC2A5716013DC54EFA5A14D0BBE7435442B5EB86F1A10462645B581E2B733E13DC7346E2B764985FC6DF33FAEE5D96E97981A8DBE133FCD81EA295857377A2683487BD5028E53DD9FDCA45221A8D3D1AAB0DBE480E2A116A79E1C0F2709DF38),
(62,'langgraph:encrypted-asking','1f20532b-346a-6d8f-8001-54541100ef63','e3b0c44298fc1c149afbf4c8996fb924','57242f85c68586ca16f5463cb458ccf0',0,0x108D1B5E35845F59DC81DC9ADD5A432DEF9C69BCEC3676FA51F047BA05C0CCD5485C03C6E15C5E584A1DA58DCAA8517A1848E13EFF9E2320D1060717D342BC87E3A716042ABCADD05742DA43640EA1C3ED57AD0F642FB1BC329836B335456BE38F04F3769B98EA82652CFE34D46642AEFC3922C0588FB5E5B892C3EA580B8267C86AB86A535EBBC4FFD5E33D4304E62D39E44B3F2DA63E88CB71B770F0A0C16EE9A41A5D25054001955A70651C77B2320DE1A421FEEE5F429C422EE3F054D1E7F864CA778F34FCFBE43954D90D78424A5D10271095684F2F0E21563653F29FBA49C5088A09BCBC4B5907A757056AAF14C9),
(63,'langgraph:encrypted-asking','1f20532b-349c-650a-bfff-cc17248038da','f57e4deedc80b8673f988f316e0d1043','d467f50c318f394ce3dacbda3c7a6b00',0,0x108D1B5E35845F59DC81DC9ADDD0635E519E431977DC25CDDFAFB07351BFDC2610B895F0CB790ECC3754EC941075A674A55E4D4C3CF86FE5EB8F50582D501298B0BC0B1E70E7968EBA40D45F0976EB77623B9AD6A169529A42E29180D8290726E1FD93DDD0520E36A9D759C7E368036F9A928D6CA8DDA972CDC84900C305D501536AB8E55A3F0AE9CF568248E739B8724DC293B95E14EB5F476DFCDBF85B8FD9A4C19E77A43074EEBD53BA647CD3B1D989F3403377C124C74C7E49B8F597E4D82DEEA121F94B90BC4DEBA70463B86CE1763A97B250EE89EA71CAC03BFE7926C063A30BF2D947),
(64,'langgraph:encrypted-asking','1f20532b-349c-650a-bfff-cc17248038da','f57e4deedc80b8673f988f316e0d1043','d467f50c318f394ce3dacbda3c7a6b00',1,0x108D1B5E35845F59DC81DC9ADDADE173F62C54DE9BD213F9BBE254C1AB79E419B23DA31EE0E45F12A18D7DB02C68C0CA0D590579F85488CA9EC423E090F77BC560A6587826E6906659E5E89EFFF155349D0E2920793D3E1F9AFA6B8EF546C4322BECB28F41875B6129D110F3704CE44927C5CC56C2C4916AE17BF34C5DBFBEC5D4B2C7CE36C7BBED8D5D0823C865B896EBE487B82687FA05764C87D11576838C27EFE71DCE46ECDAC56A9C7B3316149D652F448A6E6FEC6C62C5B364C50E945085C7CB30D69DCC3D5CE1024243EE1A4E8B5CD7AFBD023C75388F3C),
(65,'langgraph:encrypted-asking','1f20532b-34a9-66b8-8000-c9b9cc9ac010','f57e4deedc80b8673f988f316e0d1043','eeb63d14ea3a635d2371ad460c4f023e',0,0x108D1B5E35845F59DC81DC9ADD6EC5D9AEA03E877280930EC61063CD2421B7838ACC1A7DE256DE1479689DE74C97F56CBDB007B92401987F0E8FF7EC5AB9D81B738C9763C3A74DD61D83707F3A04B4F81C92AFF863981D8970438109DE23DC95F765FFDD3C22B5086E405F8D5D106B6B92D80E4B749BA59205914CFD3D30F827F7359B26C8987DF071FB1BCDE89E9A5852ABED64ECA16A388A0C110E195E0A6684185467D81D3C9A1AA59E53E9F293646A295812C8165AEB05EA3CE9B82148F9E34E90F33E076D8EDF732C225656F57BADB9053DDF2678706961FF38827DE3),
(66,'langgraph:encrypted-asking','1f20532b-34a9-66b8-8000-c9b9cc9ac010','f57e4deedc80b8673f988f316e0d1043','eeb63d14ea3a635d2371ad460c4f023e',1,0x108D1B5E35845F59DC81DC9ADD464D39CBD118569D1E16FD6E1A3056FE3CAD07021BB935B7FA39B24BB654BF0D011C09BB7CB47545BF8305F00CA71C110BBFB3A5556EFE78A72C4E14FC3BCC88BD848BBE076343D26CDB9D0B4D943D3AB1F311BC60C753CE1E8EEDC94D299259A96FC8A5AB6BC8253A6827EA0476C5D205073E8D91D93783663C4DE14E85115AAADF526D41B5B5D4D815D755803A9C39A63EE7E7FD262F9FB5256B2992166CCDE15C3D75B6C97851058A11A700396BA40062F9637E0ACBC9EBF0208062DFFCA6B93A82B098A51F35625C),
(67,'langgraph:encrypted-asking','1f20532b-34f6-6a96-8001-69d814a2aec0','f57e4deedc80b8673f988f316e0d1043','8bf8319cb99817aff9feb4d4aabc5cfa',-3,0x108D1B5E35845F59DC81DC9ADD5701325E7E1CC68E62D151889F618AA88F0BE6856DB3390A10DCB740E03040B7BADBE8ACA74A0F7D3DC8263612AE335A4CF007C8BAF4A8C314DBE3F8781FB10AAFF676313E03720DB58702F9158B41165712F3E4961423F15B0C5F5FBD506F6FFC7FA04A7820DDF07C1204D922DB1AC273BCF73DFB089E31BDCC5D77DE436E4C03F220793C2A5EB236726E05BEAC7B038D9DE5D2ABC86EEFE70ECC08C0EDB5317CB1006D7A1AA2123890396E18A7091557A34E33E5A4BF2598743CCECA471DA52711E569B7EE0833A403D414D9733026CC2472DDE2866CEF46A54E9F025F503AB2DDC70F59A8D42E5DEFB318512BBF0A5E9A8D60786517F253BA6C2D9BB781617429F8C966286A92AFB7CFDEA9E3E04958ED5196594F3F5E0990D26D14B72865C96309CA3D57141B3D65A93F57015D3E28EE22A2FC71E14DD631B0843C6608D32541EB6A2DF8537334CD5C76118013C7),
(68,'langgraph:encrypted-asking','1f20532b-346a-6d8f-8001-54541100ef63','e3b0c44298fc1c149afbf4c8996fb924','27f7970140c56e6d04bcb9c65c3a0223',-3,0x108D1B5E35845F59DC81DC9ADDA61A69123783E96224FBCCD47A1237E6D7290CF9AAC8D078A26A2EED08098F26BA5995E1B84282B484899CA115881CAE0239F1BE329D0026C87CED8AC88D89D0092F6050F93DA07574DF513FE4D8E9288827651020C0D6AC0BE77C427266660EBF4DCEDF42F7E79E31CC0CA1E451989A1BFE99FB12A3FDEA4607E4088C9D5210270698CD4B37350F7C1CC391A2223496A5EC6B0A014587A6718DB31A35033E31A15BC7D90A44A10AB3CA693D7F905C69EFAF854C3C105DEC8B8672EDE8B13B5F2CB41712DF5F7A01A5F5A24AF0476F252C4843B78C4D8BF89E6DDC6F1A41B099FC00DC30E301179AB92CC49338254D8396E1B5BF253EC45BCB00F2C1A6F94031E288E6FAD1BF80C79292F3B89CA2DABFBA07C3894ED39E51EB5B2171EE0E368F014D0D5CB9351C03A6C0E256135F9E11CD16D09983C23557D7885BAB97AB67CC342E787175C117FE1B3F29BBC53C61A58330C9),
(69,'langgraph:encrypted-answering','1f20532b-3628-6c8f-bfff-7b5d03cb6742','e3b0c44298fc1c149afbf4c8996fb924','dd70991c60ad4ed06e0754ea051c762c',0,0x108D1B5E35845F59DC81DC9ADD08FCDEF4414D624AB3DE145A4620652B82A80DDCFD79480A096C44388485FB553440EC0C6A8EC5336542329B6F7CB6E8BA97CCD55D12FF23D23D93CE41206A40487361173018BC9D052F18D7F3E3A2328CAF59C7B2F7DC5A9F8A1C4777D4612F816CB80716FDC2348846D4D3A075F3139BC24304D4CB0A75A4714C08C17A59A5F32AFF92CF1A11D2BC128101D932264A2E972A1A680E9D14F57EBE0CF88C257BB657BDC13091B0908A9714BA777030AC54EF1E297BF860CEFC6B31F3EA5DB4F664F0812B571C276741C19F77F69517),
(70,'langgraph:encrypted-answering','1f20532b-3628-6c8f-bfff-7b5d03cb6742','e3b0c44298fc1c149afbf4c8996fb924','dd70991c60ad4ed06e0754ea051c762c',1,0x108D1B5E35845F59DC81DC9ADD2C70F855418176ACD907F1671DAF9FA864613755C32AB81BEE5E7A98E31B234786650EB040DACDF7B17D695DFA2E383796873F072094412914F81E6E03560F333E05436FEFB279EFEE78B3C3538731E12D3395A387EAC7D29B396CB8C94774C791962E63A9E531814D896867E2C02177F3CA5A7DD96CB7F434440360505F59814782DB842D61FAA848FC5320D7A9812A56ADF0DC8916AD3A42484D54026F643710B8E8204881114C8660EA2C4284A20B767D77E80A46E039FC794246248A04190BD57AE9C2ACE8942513),
(71,'langgraph:encrypted-answering','1f20532b-3628-6c8f-bfff-7b5d03cb6742','e3b0c44298fc1c149afbf4c8996fb924','dd70991c60ad4ed06e0754ea051c762c',2,0x108D1B5E35845F59DC81DC9ADDFC7C41F8A6A4E93B49C5F985B726D5196EC15EFB18D8120BF9319865D4FC9C8695116EE2A1392CCA8DE9908111694697F3A2C76539409DED7F9771E7160A4CD17BE00A13D6B8282BD0DABE29451D25491E87C65D04FB87F2CDDA54F89AE89ABBBCB48C4D24557C2BF16EE5A2A1CA71994573D11BEB4CBA1855ED74A03D612BE69219E6B9BCFC0569E70347668B9907484574690AF4DE6A3966CD3B48A65122A2C9499DD49B0488E686E5C251AB76757FD3F18DDBAA2071A9A5BA03F6DF5823CE693AF5E0C6D6FE),
(72,'langgraph:encrypted-answering','1f20532b-3637-6601-8000-d37d219730de','e3b0c44298fc1c149afbf4c8996fb924','140d1a11f385097f7ee6a73912021caf',0,0x108D1B5E35845F59DC81DC9ADDC3E80BD775427D1C3F3EC539A38CD39449361F3FFBF5F49CA8E1AC112587D29812D758155F2D11DD2FF78EE4210039A5501A2A86EEE9EE031B6979B8B2FA1DB15CC6AE25945ABCB2510E78C19CD6F5466EBD438B8E727808129DCD79D6F7BDF34202E5B2B9806FA76D707C78324CA8C36797F548E0ED316F1F43CCB52FA4D1DB73187A0038036DAFCB6AC768D38AA75BF51A221BF6C8E26661AFF35D98772080D3576569E82CF1CA0213FA49E4E3F77DDCE25472D729D65448799660E55E2F4A7A9B2CAD7AE0A4DB9EF94A433A795F820619D1FCF8E1),
(73,'langgraph:encrypted-answering','1f20532b-3637-6601-8000-d37d219730de','e3b0c44298fc1c149afbf4c8996fb924','140d1a11f385097f7ee6a73912021caf',1,0x108D1B5E35845F59DC81DC9ADD9C2F49FC9A3521951718268D1199659A3A3D9D7DC319026B34762457531A501BD1DA57C63DD1373D6FFEE7B05D7803A38260541440EE6CCDBF54A246ABF7E1319CB8701A6C9CE3D240404A8292A269F378D89BEA74B42E53B46CDCF28CE5A1870B3BEB33822FC77F0CA3C31CEA19CB2FF60D1BE1A4077F0A1D17ACEB4313B0871C20EB53889BE80EB7E7CA9396AE4666C0DDF6D884737CA7A85C5987D050AE3052D7EB4DEAC592BE8D4F85F54ADADB059A853F44BD0E052B8EDB412A1E769ABED12DADFE6DD7),
(74,'langgraph:encrypted-answering','1f20532b-3637-6601-8000-d37d219730de','e3b0c44298fc1c149afbf4c8996fb924','140d1a11f385097f7ee6a73912021caf',2,0x108D1B5E35845F59DC81DC9ADDFC51BD3FB37790C3FC3709CE49A0FA84AD323BB323ED19BC5CCEB09EBABBCE7DE3518D18C9FEC4D05DD0C2B2B10F3ACC5A72D2FFF5CF1B66860510A663E4F8294494C7F4570E4C9D3C75CD75462947910FB1A4757C6339AC2749D3ECFD6FBFFDC100244A533F4C817FBF26FB7C634B854D3CC96A4F075CF896DB239B31C7A76933F8CB34EC325E75701F7D27A3956EC341DB30DE5123FE7FC78C737739E73E8E0E4941668FE541E91643CC3A4B1A1F5E4A914BA1E97BE0B0E0D3F7954C47BA5A6588FD31CE7A63BF),
(75,'langgraph:encrypted-answering','1f20532b-3668-69e5-8001-bfaff03e965e','e3b0c44298fc1c149afbf4c8996fb924','651f89d11bad2eda75913a96cae20981',0,0x108D1B5E35845F59DC81DC9ADDC8DC32F6433F5B73D673BD76504241B07F4BD4DCDEEBB51C06262B952414C859CF3BB6C149A30DD2256E894DB7C32CDD8335B79B8E4FC9B381AC023FB3366853FD3C0731576022FE7E2DB9047F72488F011B44BE367E0BBAEE3A6FD469A90A8A6C13DCF033FDF81D074983BFC2B88939C5D1B7099100431838F564DC30A545BC252444A18745480DBCD055A5E7A558F4BD7926C9FACB2ABC5F269B98341CEAB60F16D60C62A22196A8C4CFB0FA261180EACD5BA2C68E3C7F4C42F2616728DA54D8E3A71F2D28CC0339B6FA1EEB16BF93A182362EE4B0CB6047D28BDA5E14AC4A056D3CA79C),
(76,'langgraph:encrypted-answering','1f20532b-36ab-6401-bfff-5e24ea3b6545','cbd12ab1294edbca8131ffc7273437df','c56a422d8cd2057a3d5d54a67445dff0',0,0x108D1B5E35845F59DC81DC9ADD702474F30F7DCE9CFD19CA940B3ECB3160940F51AAA40E0EB82A19C36586EE7376C8C5A0237D82054BFB9677C4FE4990C1ADB4D6E74F633CE67365B1219A4795A56A5C1317B7AA42E435E3CCDE8EFAFCC9159CF276BF66994BE50196BCACED96958ACB41843E3AAE47356513799DBAB114AFEC057BD3D2AB5E886E5B6B782904DD39E18EA6903384C25C9EB8D237570D75067514ACBA837A78112572FD20FC1961F9BD915B0B68F4B738DCE65EA08381AE2D4E7483A0CEAFB924603117F12916AF465253F91D29E52A5967D301FE3EBE65C897ADF9B7BB9E3C),
(77,'langgraph:encrypted-answering','1f20532b-36ab-6401-bfff-5e24ea3b6545','cbd12ab1294edbca8131ffc7273437df','c56a422d8cd2057a3d5d54a67445dff0',1,0x108D1B5E35845F59DC81DC9ADD67A3A3E0A2CE188A171AD4291A3D9ADD563A476379521AD1343D14E5DCABD814AE4BB77768DF47F15F376E8C76173AD9A14241EDA8C2E03A1F48E3B99CF068DEF88FF9D5FA2698CE3794EF18253DAE0C5F816BCBB4BCB2DDED42F5E8A9170CD2DF0B6A64D752E7693645501B11D1A9EC614F70ADB3BD4FE19DCB91EE9AB15428503A87DD42845920B94653D5321B08124162BA2DED81662D02F96E31BB77693D73D4B8A2CB990C14B18888D891ABC43D7F075E1B11420F2F42741333D14FDC8EBDEF45AB8435F925FF3F389CF0CD),
(78,'langgraph:encrypted-answering','1f20532b-36b5-6af3-8000-5585ca38ffee','cbd12ab1294edbca8131ffc7273437df','c550e9e886b705a5fe83b010b7bdd58b',0,0x108D1B5E35845F59DC81DC9ADDC50129FF4610B178485910EC65339D35CC6EAE2913B699A9B2630379BF554729B806815022E774B6DC7A3B8043CD4CF95B10890501A8C9FE551D81F96F1C788BA048A39A5C894E40B6FF4B7A4B58AFCD3A228553210AC00B81DF4C9DBF4342021E3B22D99CEB328E6A4AAF88DA234E099732B9163194E0ACDFA4BB1D112635AFAA8DE13CB02601208677A3B6256378981CB4722399FECE39BE62AD58114767F3C4D9AC5189D2772A252E7E7B684DB3D99A873A3A64FEF4AAFE171D10A98750B3942F54512A40D65B7B4CED9E7E9A13AA36B926),
(79,'langgraph:encrypted-answering','1f20532b-36b5-6af3-8000-5585ca38ffee','cbd12ab1294edbca8131ffc7273437df','c550e9e886b705a5fe83b010b7bdd58b',1,0x108D1B5E35845F59DC81DC9ADD07EEF89B8585667C7D32098E5C7D82418E58FA6DCAA9F8F134D746884B0F51430D5467C2A26F0F3851C5C9433631A4578CF6B769B754B72EDD182B3EDDC9516B32604F39B5C996A045AE03B3E7AD7D4092AF53F6C10EB6B1142C4199DBC188607EA7A29FE58DE670FFAA0B6B1FD02F53F670D4EBA2AD1A155CD4D435B400A930419495296E4047109B2D3B805ADF6CA06DBBCCEC0700C88405E63BC9F151425696F3D9B0AC9FFA9278736D942E79FEB87E522A6DE6D696DDB7C77614650385D2CF906B2B4D5559657EC9),
(80,'langgraph:encrypted-answering','1f20532b-36f1-6806-8001-422d48cc49ef','cbd12ab1294edbca8131ffc7273437df','2366d91274f5d587ecbddf03d2f8d350',-3,0x108D1B5E35845F59DC81DC9ADDDA548EFCE5D73FAFEB5C4F0D73E6326F0F392168F42D13158CAEFDE0C79A01D278A9EED3B2DDDCFFEEA5D4DB28A9B9EE9DC32CC195805F71EC756C7F9736B92A55C9A32FC0F374D2E4A03B38D5DA796F671E9CAA546C09154DBD93322D104B87C700506097962B4199DADD094D6A1099C9CF32FF16DB9B26EF97BA6AA5FC7D2E0187E4BB84580AC1D3D1905E3097A396E2CEEAD1F44DB7CB3089DB820DB04763418B6AC88914F76C5D9F2BD10E61D623760E754C28DDB862A3DC24CE224D5495C824F4DE597B6D8C04435849CB909A42329EA71C7A08FC056CA1D50B00B1C5CDC8D83BE14B9C685305FCE509C4B5431F137A9EC7CD7F543802421263857D3EDE21E12BC771360D0E5F319954D83AD08EC727ADA2FBA574C9704779A113A8FDED0A9E2D5CE774E268B61819E8006DD6C918F5E17F5C295B88E8C985F84B4D4ACB10EEFA5F73479732533F7E9FF8F76FDD),
(81,'langgraph:encrypted-answering','1f20532b-3668-69e5-8001-bfaff03e965e','e3b0c44298fc1c149afbf4c8996fb924','f0d903c7d61e9b0e202040428e0fab7b',-3,0x108D1B5E35845F59DC81DC9ADD608ACF2BAF7A80167A4E995208D05684091CF4F5C271212B853BA18AFA8E22EEFD27C894701D7B0E1A2C0F93DF2FF1E7C5687A96B58E5AD2866CDBE0D89C1CD52C78CE23790FFA60FD42D23B59E0ABA7DFD77A55BEF333ACF23580C8E2B7A05F5F2AB30B15103D71A2A176186F768E9CEA88DFF0A1E28B8B419DBB3D712B7E97EF1E3017ADD6A8666DB819CB98B6F462831AB3D134812F5EC3955D3A3DEC0B313F247EF444292BECDC13C0155F49C612770FF4B9CB9AE2E5A8B4029903AFF57BAF8F97B7BAEA5EDE631FE89F96913EC7CC1F693D780912A1A4F350E09E0F4D7944FBF7C307A9E32908A0E7E2657DA2E2BB46DE4DA66C2C5BCC93C0541018FA12E45CDF82D2227434FE3946EF963376DDE9409AB950650C6DCCDEB436978BFD41F08EBB05DE810985D04B6886B7D920497A26F455FDC22437A627AE712ABFFA13AE0D02DCE31223531B4CDC8F1025BF701C32143113),
(82,'langgraph:encrypted-answering','1f20532b-36f1-6806-8001-422d48cc49ef','cbd12ab1294edbca8131ffc7273437df','2366d91274f5d587ecbddf03d2f8d350',-4,0x108D1B5E35845F59DC81DC9ADDE09E536BEB6513C84E1197FA8FF42FAF96EEFB57FE4F626ABD1AA86A224752B32AE37CCEEED93AECD36EF6744E3599F8A22C536CC990EEFE9368EAE661CD268938D7101C25CCD08F30003D351951E1F46BEE5416CA0EAD7080C1B7CBAAFFAA819D7620AC05EBD73A6C6764FCE15E9C42936FF7D41D11B02D8765E1C30FE6965A94024EA2B4699725E020B46D6493B9AF4F2D22AE4A6AFDFF0F56AD33A1A003EAB3A7E2AF8DF21462867DD0A521A8C7CBCF4A3E162C5E79108F292A35CD3C0725C0D48025843F77EBF882DBD871965D991001),
(83,'langgraph:encrypted-answering','1f20532b-36f1-6806-8001-422d48cc49ef','cbd12ab1294edbca8131ffc7273437df','2366d91274f5d587ecbddf03d2f8d350',1,0x108D1B5E35845F59DC81DC9ADD41B535C1F14065A6D5A8C2A885D1DDC75235890832751A5C7348738F30E8C41477563921E54140ADD7DCCDA0460A805A4E7074D15CAA52420E50EB7BDEA7CB189403B849A67D8ED849937117FF5AF9255F3E930CDB59C5EAB66850430243BDC6520A5F2D1BA94D7E1974224428418A30335260DBAD09C892A8D8D1A5D39555158113BAB8FA72C5ED7AC7BCDDEE496D10ADADB21788184E8EF7B626047451787E96E4B4D84513B87205FFAA2AD44AF96603CF164D1FD3E1F7442CA629AD2126A2E55ED40EBC21B25E5B38D5ACC792A30BCA9CB054731F11125690BB8DBB),
(84,'langgraph:encrypted-answering','1f20532b-3668-69e5-8001-bfaff03e965e','e3b0c44298fc1c149afbf4c8996fb924','f0d903c7d61e9b0e202040428e0fab7b',0,0x108D1B5E35845F59DC81DC9ADDB0B86EDD0E7C924ACBB633E91D8814001B479E4F637CFBEC71903460EBE71F86F80EA7A5C9957AB9359460A555A6AF400A11571F1C6664E6ACDA9A3C9419C7413043DFB1A267A2A0D2B4F2DDC028D5FEA60EB039FD232A95FB26FC19B510E0701865E5D23ADF56DE934E75E2751F73ED85B20DFFDC9836A2D8B848B80ECD2EA37FDC6C60928D863D8A3F936B245163B0217750ADC4AD4FDB188BB8CA9BC55108A76E77B66839C383A79813D3FDB9B221732702354160A4D696A0441BC261B6675951F4B6ED8740FE5E60A2DA85AB809A33732F24F5BB57DC7E5B5D1A1DC93A75);
/*!40000 ALTER TABLE `continuity_langgraph_write` ENABLE KEYS */;
/*!40101 SET @saved_cs_client     = @@character_set_client */;
/*!40101 SET character_set_client = utf8mb4 */;
CREATE TABLE `continuity_mailbox` (
  `identity` varchar(255) CHARACTER SET utf8mb4 COLLATE utf8mb4_nopad_bin NOT NULL,
  `last_number` bigint(20) unsigned NOT NULL DEFAULT 0 CHECK (`last_number` >= 0),
  `last_due_at` bigint(20) NOT NULL DEFAULT 0,
  PRIMARY KEY (`identity`)
) ENGINE=InnoDB DEFAULT CHARSET=utf8mb4 COLLATE=utf8mb4_general_ci;
/*!40101 SET character_set_client = @saved_cs_client */;
/*!40000 ALTER TABLE `continuity_mailbox` DISABLE KEYS */;
INSERT INTO `continuity_mailbox` VALUES
('adk:app:encrypted:s',1,1798732572106),
('adk:app:plain:s',1,1798732569988),
('encrypted:ended',4,1798732571020),
('encrypted:failed',2,1798732571228),
('encrypted:retrying',3,1798732571525),
('encrypted:running',3,1798732571532),
('langgraph:encrypted-answering',2,1798732571956),
('langgraph:encrypted-asking',1,1798732571537),
('langgraph:plain-answering',2,1798732569821),
('langgraph:plain-asking',1,1798732568518),
('plain:ended',4,1798732567025),
('plain:failed',2,1798732567740),
('plain:retrying',3,1798732568483),
('plain:running',3,1798732568501);
/*!40000 ALTER TABLE `continuity_mailbox` ENABLE KEYS */;
/*!40101 SET @saved_cs_client     = @@character_set_client */;
/*!40101 SET character_set_client = utf8mb4 */;
CREATE TABLE `continuity_messagepart` (
  `id` bigint(20) NOT NULL AUTO_INCREMENT,
  `identity` varchar(255) CHARACTER SET utf8mb4 COLLATE utf8mb4_nopad_bin NOT NULL,
  `message` varchar(32) CHARACTER SET utf8mb4 COLLATE utf8mb4_nopad_bin NOT NULL,
  `slot` varchar(40) CHARACTER SET utf8mb4 COLLATE utf8mb4_nopad_bin NOT NULL,
  `payload` longblob NOT NULL,
  PRIMARY KEY (`id`),
  UNIQUE KEY `continuity_message_slot` (`message`,`slot`)
) ENGINE=InnoDB AUTO_INCREMENT=71 DEFAULT CHARSET=utf8mb4 COLLATE=utf8mb4_general_ci;
/*!40101 SET character_set_client = @saved_cs_client */;
/*!40000 ALTER TABLE `continuity_messagepart` DISABLE KEYS */;
INSERT INTO `continuity_messagepart` VALUES
(1,'plain:ended','73d0d342428d4341a8f5b1c095adf9fd','data',0x04746BD7C131),
(2,'plain:ended','16296708459b43a7921d798a89c96071','data',0x04ED62867B32),
(3,'plain:ended','c378f878b82049b392ffa7d3d62553fb','data',0x04F59D276563616E63656C6C6564),
(4,'plain:ended','73d0d342428d4341a8f5b1c095adf9fd','step:c2ff729032b425407ee64744c274cecc',0x048B1D83387B226B6579223A20223337643466353537653432616136366463376531303562376431616638396563222C2022617474656D7074223A20317D),
(5,'plain:ended','73d0d342428d4341a8f5b1c095adf9fd','more:1',0x0463916B645B223136323936373038343539623433613739323164373938613839633936303731225D),
(6,'plain:ended','73d0d342428d4341a8f5b1c095adf9fd','result',0x048B1D83387B226B6579223A20223337643466353537653432616136366463376531303562376431616638396563222C2022617474656D7074223A20317D),
(7,'plain:ended','16296708459b43a7921d798a89c96071','result',0x048B1D83387B226B6579223A20223337643466353537653432616136366463376531303562376431616638396563222C2022617474656D7074223A20317D),
(8,'plain:ended','e4754d9b507a4fccb67aa2fc016536a1','data',0x0486A1CAB274696D6572),
(9,'plain:retrying','d4f11307cdcc4972890945858fb25ad5','data',0x04746BD7C131),
(10,'plain:retrying','a894b53a80eb4a29938f6860bf985f1a','data',0x04ED62867B32),
(11,'plain:retrying','d4f11307cdcc4972890945858fb25ad5','step:c2ff729032b425407ee64744c274cecc',0x04B4ABBD4F7B226B6579223A20223364623732353736363137326635396234373035316239396330613431353734222C2022617474656D7074223A20317D),
(12,'plain:retrying','d4f11307cdcc4972890945858fb25ad5','more:1',0x04E25C68005B226138393462353361383065623461323939333866363836306266393835663161225D),
(13,'plain:retrying','d4f11307cdcc4972890945858fb25ad5','error',0x04EEC504484B65794572726F723A2027386165306261323734383435663739656264643230343139633433393437613127),
(14,'plain:retrying','a894b53a80eb4a29938f6860bf985f1a','error',0x04EEC504484B65794572726F723A2027386165306261323734383435663739656264643230343139633433393437613127),
(15,'plain:failed','37b517f9b36e46b2be4ac402cc61c181','data',0x04746BD7C131),
(16,'plain:failed','f6a14f61ae1d4495948095ed1103cb9c','data',0x04ED62867B32),
(17,'plain:failed','37b517f9b36e46b2be4ac402cc61c181','step:c2ff729032b425407ee64744c274cecc',0x046E1CDFB07B226B6579223A20223830653063636263336330303364666134353538346138326237636164373662222C2022617474656D7074223A20317D),
(18,'plain:failed','37b517f9b36e46b2be4ac402cc61c181','more:1',0x04C4407D5E5B226636613134663631616531643434393539343830393565643131303363623963225D),
(19,'plain:failed','37b517f9b36e46b2be4ac402cc61c181','error',0x044BD1B9A14B65794572726F723A2027643431313638613539643961343534333134623638386538373163393161353127),
(20,'plain:failed','f6a14f61ae1d4495948095ed1103cb9c','error',0x044BD1B9A14B65794572726F723A2027643431313638613539643961343534333134623638386538373163393161353127),
(21,'plain:running','f2432630829443f38990a7b4c9fd9697','data',0x04746BD7C131),
(22,'plain:running','21062dc51dc9486bacd1864bb76591fc','data',0x04ED62867B32),
(23,'plain:running','f2432630829443f38990a7b4c9fd9697','step:c2ff729032b425407ee64744c274cecc',0x0432A465647B226B6579223A20226635653233613166646565363263633936303037303531373239666637613365222C2022617474656D7074223A20317D),
(24,'plain:running','f2432630829443f38990a7b4c9fd9697','more:1',0x04953ECB465B223231303632646335316463393438366261636431383634626237363539316663225D),
(25,'plain:retrying','3d1e8d7393db45b7a9306f909d73f5b8','data',0x049A65B6ED33),
(26,'plain:running','46d42f1353664f39955515817b5ee937','data',0x049A65B6ED33),
(27,'langgraph:plain-asking','b9511de454ce4ded915b6307f728d8c8','data',0x04730841277374617274),
(28,'langgraph:plain-asking','b9511de454ce4ded915b6307f728d8c8','error',0x04A04B0DB756616C75654572726F723A206166746572207468652072756E),
(29,'langgraph:plain-answering','140db1bc84484fdbab96d07c055265af','data',0x04730841277374617274),
(30,'langgraph:plain-answering','140db1bc84484fdbab96d07c055265af','result',0x049039B2C3642064726166746564),
(31,'langgraph:plain-answering','dc3f225450304a5aa0d7c5023965bc19','data',0x04A29042D6617070726F766564),
(32,'langgraph:plain-answering','dc3f225450304a5aa0d7c5023965bc19','step:3988e483a3768b37942fd5be35bf597f',0x040C3104A65B226339326164343330386534366465373566643666653835643662376464633832225D),
(33,'langgraph:plain-answering','dc3f225450304a5aa0d7c5023965bc19','error',0x04A04B0DB756616C75654572726F723A206166746572207468652072756E),
(34,'adk:app:plain:s','aa81256d6e594c4db8a2ed0415d96b15','data',0x046102499D6869),
(35,'adk:app:plain:s','aa81256d6e594c4db8a2ed0415d96b15','error',0x04A04B0DB756616C75654572726F723A206166746572207468652072756E),
(36,'encrypted:ended','fdbc9df74aa74cebad3d30fe6f50b701','data',0x108D1B5E35845F59DC81DC9ADD6C65112D92D0E1719943073365416369B87027DE40AAE8060E17CF8DE0D7051AB38022825FFBE0E3A2151181AE47),
(37,'encrypted:ended','ee62dcbb53864c00af876d04a6f15f88','data',0x108D1B5E35845F59DC81DC9ADDDB97797D9123DF025CB5804649317604F5ACF6B7AA47C8C9B11B23A7C019A9678A6B9410534290149DC3C4704AF8),
(38,'encrypted:ended','caa9daeca20240cb84efb2fd0d718c61','data',0x108D1B5E35845F59DC81DC9ADDDAAC3E835238F617C1B85E77768768EB9883DB95BFC2A02D478103846AE207A8DEC75AEB08EC770416BE06EF9C37DD6FB080DF6B8B52),
(39,'encrypted:ended','fdbc9df74aa74cebad3d30fe6f50b701','step:c2ff729032b425407ee64744c274cecc',0x108D1B5E35845F59DC81DC9ADDEEBE9A6CCC684C9C07EAC26D9E0F781D07A87049B76BDDB0FF682DA58D19E1E11C9331A83160432209D8B4419CF4A464170C878310D016352BAC8B5D5F931052B127849A962657AB2712A1447C5DD135E8B730BFE19512949876D27AEC3CA216A3729F1D8426),
(40,'encrypted:ended','fdbc9df74aa74cebad3d30fe6f50b701','more:1',0x108D1B5E35845F59DC81DC9ADD2B96B6D6125FF28765E7381EC6F1BD0B43AC4A1EAC853843045B4A9BFF0AA7C8A00F4E63D20FD27FB1DA6EBE67E1D2995507891801D941CE325EDB071135B4339A96A3F1450320B12E029DA3EA6D7FD66A),
(41,'encrypted:ended','fdbc9df74aa74cebad3d30fe6f50b701','result',0x108D1B5E35845F59DC81DC9ADD8FAC5A394E6664B5A2391833BBAB05DC11808A4BC58166B24BAD0C4CD9BAA7CAC52199E156E6C5BDF751EFE47EAA2ABA92A8E3886F27E76DDE43E85E6B0F2F555031CBC0611C075C8371FA66C323B006C7011398D457429F0438A03D8444B51A9C7C8D7E1868),
(42,'encrypted:ended','ee62dcbb53864c00af876d04a6f15f88','result',0x108D1B5E35845F59DC81DC9ADD4793824EFC0F37B52069293811D52FC868C4C664C80F890749900FD9442784D81F5C106C1FB762D0728965C2D5061D8A1F7CFD32668628DFA1D49E8A62DB73CEFB94EEDAF6B917071375D6E872ACF1562FFFA9EFB25084B3D07088FE8598C0DE2A8180F215A0),
(43,'encrypted:ended','ee507e95d03c436c81c392d444fc5688','data',0x108D1B5E35845F59DC81DC9ADD80B911220AE99B33BE0D8652826C0269CC3E4CB763CA7AAC81940DAEE927C5EBD07C1C0513FDBD6F4B9A6CCC75E753B06DED),
(44,'encrypted:retrying','3a61424512334be18af0749979238b6a','data',0x108D1B5E35845F59DC81DC9ADD0C4ED40F3D882FF7399B42801FFDA3FEE64FDB2EA3B87E6783F16A2C1BB9BE1C3CDD06DAA5DF42318D02834EAE51),
(45,'encrypted:retrying','fd58c01356bf4675865e186514cf2e97','data',0x108D1B5E35845F59DC81DC9ADD0FB2E50321B890DB4BC0D8AEB3D84D3184461A49B8597E5CA73F894FB34F6FB2F2549104FAE07E190DC8BA1D6C06),
(46,'encrypted:retrying','3a61424512334be18af0749979238b6a','step:c2ff729032b425407ee64744c274cecc',0x108D1B5E35845F59DC81DC9ADD31968067953595CE346C3F9F935714D30594FF707F58BE5E7FDCBF48CB92B7ACFEF2154C16EB60AE5456CC1902B732CCCA065FC8CEDE2701E0C88B51B66C7999EAC09557A2DF7FFFD1CF63B5529137628166F7E0DE087A6447E5EBC10F702E304A8452614996),
(47,'encrypted:retrying','3a61424512334be18af0749979238b6a','more:1',0x108D1B5E35845F59DC81DC9ADDE58A90BCBAB1D904F8EC4C82134C5ED7991C217BB6F7CD9B0C609352CDAA382E7A11B6C8ECEC3536047475F0176B9E3F98538C9958950579979448982A69A49EC179AFAADB59898CED9EB5FF62273BF328),
(48,'encrypted:retrying','3a61424512334be18af0749979238b6a','error',0x108D1B5E35845F59DC81DC9ADD10ABAC66E623AF39471933C7F4B649AB31877F03A73D9DFB860ECE31D0BC7BF9BA021800CA6A67C7C73AF08F962C33B652DDBA4A411793565035F746EBE920150DDC1B21377BCA2018C4734FFE73D7D46F4D63F6A167AC5CDE),
(49,'encrypted:retrying','fd58c01356bf4675865e186514cf2e97','error',0x108D1B5E35845F59DC81DC9ADDEB1FA5D6EEA0F1ABD07B5E7572FCE8E7596A7B42AC568399B3E5071731E67C514766254A21764D16976C3D93BD62D90BF343A1790D3D4EDF5E05932FAC5098D427441C213F5C049961F199C43CD0E1DBB78E612F791A538A4C),
(50,'encrypted:failed','750e8a88f1524ed887485605a67287e6','data',0x108D1B5E35845F59DC81DC9ADD19BB85E345C732DFB6381AE2AAE860AFE19C5F19690085598FF379F80CD822F313C43C424852E518797549710A42),
(51,'encrypted:failed','3773f7574d4244938a2cc2e5f921cf16','data',0x108D1B5E35845F59DC81DC9ADDDAEB96B0F523E89754C8728614F3D4F0B44FFC9808C337AFE75CCB6EDA6D4CD9D6A433EBF50EA393F63D8E75270C),
(52,'encrypted:failed','750e8a88f1524ed887485605a67287e6','step:c2ff729032b425407ee64744c274cecc',0x108D1B5E35845F59DC81DC9ADD57A741B5020025CF497F3059B42B1A091D316F362DA65D2BF0F987D005F94F07429DB3A0F1980E18E8A161FFB10345C4EC447A6B79C9061FB8765FC0689BEF19118DE09BB112E3C156EF49396E1BD228ED78546B14EECE4EF0E917BAED838ECA94CCED140186),
(53,'encrypted:failed','750e8a88f1524ed887485605a67287e6','more:1',0x108D1B5E35845F59DC81DC9ADDBC9609CAF4D3BFBCD42A2AB063786DE99B8F89D97A439F1E55537C2F108657894AC4C634F010D924234474B5EF5B500E5AAD59DD83F19CB65DC512103D75C687917389C20F64E0BDC9BA9CFA056B49345D),
(54,'encrypted:failed','750e8a88f1524ed887485605a67287e6','error',0x108D1B5E35845F59DC81DC9ADD56B64823F12716F23C093C56BFC3BE35A54B430FE0EECD287D163D615AA920D26375D340D3EC8805B68EB6E19215781BD058A5DFCCD64DA053DF173F52B335CF24E1BCAD81F55950B0F69D722E66D3610A9B6ABBBF998DAE1D),
(55,'encrypted:failed','3773f7574d4244938a2cc2e5f921cf16','error',0x108D1B5E35845F59DC81DC9ADDDC30AD0F97128794B06E1E2372C053D67E342A276E5026C0B589011F0AE38866A1B032EB0CC93CD00CC9C505F8213ED31D4E77048DA89D910DBF6EA0CB6ECE6B978BAEFC7284190374E3C294FD0BD906574A88B430E9E3712F),
(56,'encrypted:running','ecdfb45f905947ae92921da2aa937471','data',0x108D1B5E35845F59DC81DC9ADD55E149A8D26F5B6F92457086DBD41085803363A73B431C78D072D151DEC7273982739654FEF6B38112BC33606E1B),
(57,'encrypted:running','ea104923b767457cbc975c6a5c4009c8','data',0x108D1B5E35845F59DC81DC9ADD7EA20622157EAF9F0D35FA4B2589B3FAF052E2F8D6AFED42EF45EB4110BAA4A59DF91971ECCDDBED7C92A9C10D23),
(58,'encrypted:running','ecdfb45f905947ae92921da2aa937471','step:c2ff729032b425407ee64744c274cecc',0x108D1B5E35845F59DC81DC9ADDE148C73023DF657067042C0447B1B3C44B40796983D8600C3267F8BD1D378CFDECF709342BBBB310E765B497D70FF141862A468DDD1A808745462C41D8BECC2362E52C91494DF0EB61EA616B23ED46F58D09F0583C7C9729C9409A0DAA7A407F93B3265E3708),
(59,'encrypted:running','ecdfb45f905947ae92921da2aa937471','more:1',0x108D1B5E35845F59DC81DC9ADDFC001E506D6A59D5B4F4321B74C433C2B85D5C9D6B59E7B564A34A241B5A3A44BEB8222F2D5DB001269D15BA134BCCA692C582E87F3E5A9FDFD945EF965013C5442E0750502F58058065CF3781BBE872DD),
(60,'encrypted:retrying','4097761e35754d34bba66b2c973f7acc','data',0x108D1B5E35845F59DC81DC9ADD2B56C68268D9D39C5EDBBAAB0E9781D03FE63799F6C6FD8F9CE25F39CCBF279002452C38775083C56FC212AB40C3),
(61,'encrypted:running','117b62dc082847529248d199292c0ee1','data',0x108D1B5E35845F59DC81DC9ADD6AAC301C94F277BADFAD9D8DBAA8C4C25257A1B15C7C551AF495699175477463AB695901BA0612E329BEB781D725),
(62,'langgraph:encrypted-asking','a329252ada8c4aff912fa560ee304f5b','data',0x108D1B5E35845F59DC81DC9ADDE2B5F929A6C169FB98B15F6ADE63108F096AAE72FDED0099FA5507BA3EC0685A94EE8CA5224233E260502EE9B2D99E922C77),
(63,'langgraph:encrypted-asking','a329252ada8c4aff912fa560ee304f5b','error',0x108D1B5E35845F59DC81DC9ADDDC7E65081253EF6D1661A9D66EA43E08EE0662A6DC18C100B608C338952D056E93E16B4F2E7DA5498A753C4760F16BE689D02E4CD1BE9DED47435913B4AB43F9D92A3B52915C),
(64,'langgraph:encrypted-answering','5fad1882ba9f4646a227d50c69a0dbbe','data',0x108D1B5E35845F59DC81DC9ADD35E57E57F3BCE9926B73E56579198CD75915591C13D812283CDD36A7BB34B3F993C242D916AF7FECBDEEAB3BEE33718FE034),
(65,'langgraph:encrypted-answering','5fad1882ba9f4646a227d50c69a0dbbe','result',0x108D1B5E35845F59DC81DC9ADDEE1C0D5D58CD976A2D00D4231E557ABD455E1C1EE3AF0A30032F5E575267BB648407DADE0C92DD292C31219D734AF2AB05BFDF615C10),
(66,'langgraph:encrypted-answering','39b9d7c4c9c94a87b9e6ddee130bb0f4','data',0x108D1B5E35845F59DC81DC9ADD376205884ACF35D0E6948B78F2518A510E665C2A9A7C17AB8F85D8AFC2CF29604E79CA306EE69235612256F97835E5B6C6875BCFBE),
(67,'langgraph:encrypted-answering','39b9d7c4c9c94a87b9e6ddee130bb0f4','step:3988e483a3768b37942fd5be35bf597f',0x108D1B5E35845F59DC81DC9ADDC0781EDE7CB9A3D50136AFC5D6A71B4CC6A88ED70FBE4D992E86FE718C2F7B6E1BCF3E6AB8167C8FF18456E8E9AAAC82296FABA49C5148DABEDAC89C592487D5BBF4D7A8B6C5A5A2664E78905E3A5776DF),
(68,'langgraph:encrypted-answering','39b9d7c4c9c94a87b9e6ddee130bb0f4','error',0x108D1B5E35845F59DC81DC9ADDED74346277A98E55DAACC8961BE38ED55C20291A45C522B376E0BF2BE154F6280FD90DD818E6607B5B7E9AE2126678E5BF943BFDDEA039CF24268ED006FC655933A450E20790),
(69,'adk:app:encrypted:s','39fefb0f3b174e95a37f3d8446cb5d98','data',0x108D1B5E35845F59DC81DC9ADD7005493EB503240EAC453481DD5CEF9C2C7BA28386FC22A9FFF789145C12261476B823FFC1DCA1571A20A1A95B8789),
(70,'adk:app:encrypted:s','39fefb0f3b174e95a37f3d8446cb5d98','error',0x108D1B5E35845F59DC81DC9ADDE6ED1C1652971ADADFE14DA0CC1C8499785A0991390C5EFC74DC29643A3DA42C10F79244F7DF4F4BCFA30E6CAE5330D53C16367BC8B3BB710360F98C34115E490A1A0B315380);
/*!40000 ALTER TABLE `continuity_messagepart` ENABLE KEYS */;
/*!40101 SET @saved_cs_client     = @@character_set_client */;
/*!40101 SET character_set_client = utf8mb4 */;
CREATE TABLE `continuity_pastsnapshot` (
  `id` bigint(20) NOT NULL AUTO_INCREMENT,
  `identity` varchar(255) CHARACTER SET utf8mb4 COLLATE utf8mb4_nopad_bin NOT NULL,
  `generation` bigint(20) unsigned NOT NULL CHECK (`generation` >= 0),
  `checkpoint_version` bigint(20) unsigned NOT NULL CHECK (`checkpoint_version` >= 0),
  `entry` bigint(20) unsigned NOT NULL CHECK (`entry` >= 0),
  `fencing_token` bigint(20) unsigned NOT NULL CHECK (`fencing_token` >= 0),
  `revision` varchar(71) CHARACTER SET utf8mb4 COLLATE utf8mb4_nopad_bin NOT NULL,
  `size` bigint(20) unsigned NOT NULL CHECK (`size` >= 0),
  `saved_at` bigint(20) NOT NULL,
  `session_id` varchar(255) CHARACTER SET utf8mb4 COLLATE utf8mb4_nopad_bin NOT NULL,
  `is_delta` tinyint(1) NOT NULL,
  `payload` longblob NOT NULL,
  PRIMARY KEY (`id`),
  UNIQUE KEY `continuity_past_entry` (`session_id`,`entry`)
) ENGINE=InnoDB AUTO_INCREMENT=15 DEFAULT CHARSET=utf8mb4 COLLATE=utf8mb4_general_ci;
/*!40101 SET character_set_client = @saved_cs_client */;
/*!40000 ALTER TABLE `continuity_pastsnapshot` DISABLE KEYS */;
INSERT INTO `continuity_pastsnapshot` VALUES
(1,'plain:böb😀',3,11,1,1099511627778,'sha256:89d4c79766bafd89a4d791dd23cde3280d7bf238dba231259a92955f199049b7',203,1798732565128,'plain:böb😀:会話',0,0x0215B96CA628B52FFD20CBCD010084027475726E20303A20746865206167656E742072656D656D626572732E0A7475726E203132333435360600A016C01C60186004307780514F),
(2,'plain:böb😀',3,12,2,1099511627778,'sha256:e3b0c44298fc1c149afbf4c8996fb92427ae41e4649b934ca495991b7852b855',0,1798732565135,'plain:böb😀:会話',0,0x01),
(3,'plain:böb😀',3,13,3,1099511627778,'sha256:40aff2e9d2d8922e47afd4648e6967497158785fbd1da870e7110266bf944880',256,1798732565144,'plain:böb😀:会話',0,0x01000102030405060708090A0B0C0D0E0F101112131415161718191A1B1C1D1E1F202122232425262728292A2B2C2D2E2F303132333435363738393A3B3C3D3E3F404142434445464748494A4B4C4D4E4F505152535455565758595A5B5C5D5E5F606162636465666768696A6B6C6D6E6F707172737475767778797A7B7C7D7E7F808182838485868788898A8B8C8D8E8F909192939495969798999A9B9C9D9E9FA0A1A2A3A4A5A6A7A8A9AAABACADAEAFB0B1B2B3B4B5B6B7B8B9BABBBCBDBEBFC0C1C2C3C4C5C6C7C8C9CACBCCCDCECFD0D1D2D3D4D5D6D7D8D9DADBDCDDDEDFE0E1E2E3E4E5E6E7E8E9EAEBECEDEEEFF0F1F2F3F4F5F6F7F8F9FAFBFCFDFEFF),
(4,'plain:böb😀',3,14,4,1099511627778,'sha256:9b06fee0771b5f824e089635659afaefb236008ca2de172353a2ff2497efa1f8',261,1798732565151,'plain:böb😀:会話',1,0x036C6249D228B52FFD6005004500000001000225EA0202),
(5,'plain:böb😀',3,15,5,1099511627778,'sha256:866a305e0eb9c1eaf6997c7d3a35fd75c0e0ce850975b51420963ab20083f42f',290,1798732565158,'plain:böb😀:会話',1,0x03874650F628B52FFD6022004500000001001FD5A91908),
(6,'plain:böb😀',3,16,6,1099511627778,'sha256:55b7a0850ada542676d273ab77aff7f98902c9a97bced180d6633f9885f6fb0c',2098342,1798732565166,'plain:böb😀:会話',1,0x0557698F0F28B52FFD2048150100C000001FFDA8001FBDA800012C001FFDA800000000000005D20410003C5AC291040B),
(7,'encrypted:böb😀',3,11,1,1099511627778,'sha256:89d4c79766bafd89a4d791dd23cde3280d7bf238dba231259a92955f199049b7',203,1798732565737,'encrypted:böb😀:会話',0,0x108D1B5E35845F59DC81DC9ADDF13CF7E43007B3862A5E9229500F34FD9D4494C1977936586C9D70018B661C2D3288540F4211ED4F1A33785A8379C0DF46BE3D94DD10AA8113FDBA76C502F29ACCB965F464A43B538DE375828DD3F606284FBB4546ABFE7871545DC735A4B8169B3F8A7BA7855E4CC59064BEB355E7),
(8,'encrypted:böb😀',3,12,2,1099511627778,'sha256:e3b0c44298fc1c149afbf4c8996fb92427ae41e4649b934ca495991b7852b855',0,1798732565753,'encrypted:böb😀:会話',0,0x108D1B5E35845F59DC81DC9ADD359BCDF0255E1C252040C3D886C722509F8AC2969A4C760F13FB1C9F12A88A57663632767482B790CF),
(9,'encrypted:böb😀',3,13,3,1099511627778,'sha256:40aff2e9d2d8922e47afd4648e6967497158785fbd1da870e7110266bf944880',256,1798732565777,'encrypted:böb😀:会話',0,0x108D1B5E35845F59DC81DC9ADDBD5EE6F219CF5F7BBDB4B6CB33DCE54EBF5F9D5F831E0C7BF121EB7FA356A1C68D1AAB964ECF52EE6DF8052F8C96F5BC2D1C6213731B16EB9000667DF331E682F91E58EE8DE6AA4CE769191DCF6D968EA5F81BD21D6CA53F89F219927633CF20C41C09B75C074703E407E9AD66C48C45ECEA207D0AF80CBD9C78014A382CB0C592127CA67D750153DC5E9DB7DB7E5D4FC8A238F5020652BFEB5EF549760599EA95222F7B8F7F04BB3F6181906586F44A4DF840DD12B56EBF3E07B7F0B8D127A56092F7E454520D67933BD5FD602CAF017C4BB66EE203BB355B0ED4AD0C26C712A3E2C3C73A125B980F16445FA30C1F1465D926D6B2AE9B99D9A3535F5FEC1A57E4C38251723CE3FF36124BBA91C75E40B1A976815B2AFDFFDD710FF6F02DF4E8B85D370C26FFD3F5A9),
(10,'encrypted:böb😀',3,14,4,1099511627778,'sha256:9b06fee0771b5f824e089635659afaefb236008ca2de172353a2ff2497efa1f8',261,1798732565795,'encrypted:böb😀:会話',1,0x108D1B5E35845F59DC81DC9ADD9DFDE8ED4742A0B7D78FD25E605190AED1465E53BE6CA180CA0970CFB0EBD05EBC7B986EBFAF17D245EFA918E0DCF26D1246904AEEC4D419F8AAEE3DEFCB4C),
(11,'encrypted:böb😀',3,15,5,1099511627778,'sha256:866a305e0eb9c1eaf6997c7d3a35fd75c0e0ce850975b51420963ab20083f42f',290,1798732565821,'encrypted:böb😀:会話',1,0x108D1B5E35845F59DC81DC9ADDA8F44FD499CAB7584CBFF9E5FF58EE262E57E762238B101DEC791890954F3AFA04AB4B29DE83CAC6D787985199E3B4DAAB2521824A2B709C02B00F7ED65138),
(12,'encrypted:böb😀',3,16,6,1099511627778,'sha256:55b7a0850ada542676d273ab77aff7f98902c9a97bced180d6633f9885f6fb0c',2098342,1798732565853,'encrypted:böb😀:会話',1,0x108D1B5E35845F59DC81DC9ADD17726B27D33AEC6D8A9E152711AA0AA9DC6189697568AD8255491827D8ECF175808EC460E3FFD5A74DD4D3D97C9EC4424E20CC854D56A913591B0649AF036EDA23320C2F4CF76A6E9D5D7538188B4146BAC12C6780EB1E6F),
(13,'reset:é',0,1,1,1099511627778,'sha256:05736b9c93195c16a690881d5ce37024fc5601d3d0000b1bfcc9a0059d09361c',590,1798732566448,'7ee1a87f-c2f7-4b61-8942-519112923f66',0,0x0299A1F95828B52FFD604E013D030044037475726E20303A20746865206167656E742072656D656D626572732E0A7475726E2031323334353637383931313131313131313113002F0B8ACBDED7B23763D95B56F63E95BD59CADE82B2F79DEC1D264B3CC030C008600E300C300298030C038C1860D413),
(14,'reset:é',0,2,2,1099511627778,'sha256:e35e60f9bb4701c0e1297439319c425f1fa4ac9921cbc4485587ad947ae08618',620,1798732566469,'7ee1a87f-c2f7-4b61-8942-519112923f66',1,0x108D1B5E35845F59DC81DC9ADD3E962F65315B11D291BE8165DB6392928CBB254B2986AB2DEC9A9226091E053364AD33861BF25356AE20106202BB8ED0FF2AA527833531259CF684C7DC9E19);
/*!40000 ALTER TABLE `continuity_pastsnapshot` ENABLE KEYS */;
/*!40101 SET @saved_cs_client     = @@character_set_client */;
/*!40101 SET character_set_client = utf8mb4 */;
CREATE TABLE `continuity_sessionowner` (
  `session_id` varchar(255) CHARACTER SET utf8mb4 COLLATE utf8mb4_nopad_bin NOT NULL,
  `identity` varchar(255) CHARACTER SET utf8mb4 COLLATE utf8mb4_nopad_bin NOT NULL,
  PRIMARY KEY (`session_id`),
  KEY `continuity_sessionowner_identity_c5756917` (`identity`)
) ENGINE=InnoDB DEFAULT CHARSET=utf8mb4 COLLATE=utf8mb4_general_ci;
/*!40101 SET character_set_client = @saved_cs_client */;
/*!40000 ALTER TABLE `continuity_sessionowner` DISABLE KEYS */;
INSERT INTO `continuity_sessionowner` VALUES
('19600b04-d9d6-4754-b849-188a8255e97b','adk:app:encrypted:s'),
('82056f7c-44b7-412e-a487-742bf37bc473','adk:app:plain:s'),
('encrypted:böb😀:会話','encrypted:böb😀'),
('7b3000c2-1598-4fd9-8be0-5f75bffeb891','encrypted:ended'),
('5c116ed7-4093-4e01-9a7d-9bf77c4acc2a','encrypted:failed'),
('f0c68644-54cc-4543-bb20-bedd9a0dc3ae','encrypted:retrying'),
('ba3c938d-1012-47cb-abe7-f90db93da7ad','encrypted:running'),
('14c4a6f4-e766-4100-9673-9711d46aa5dc','langgraph:encrypted%20支援%2F1'),
('6621f692-a82e-4991-b9c6-5b1f3a5fd601','langgraph:encrypted-answering'),
('8e33af99-e620-4a65-abda-7dc9636940fa','langgraph:encrypted-asking'),
('68aa45a8-e7e8-417f-b66b-dd7dc8c4a5a2','langgraph:plain%20支援%2F1'),
('0d301199-10d5-48cd-9c6e-1d076d0e0c08','langgraph:plain-answering'),
('c0487510-7088-449b-96d1-78a18ae46a17','langgraph:plain-asking'),
('plain:böb😀:会話','plain:böb😀'),
('6efc1abf-17f9-4539-9be3-9c2f21ef2197','plain:ended'),
('3f895615-f1a1-4138-803b-a546f4727633','plain:failed'),
('f6e49048-8bca-4d8d-bee1-4fb6e6426a20','plain:retrying'),
('ba6533cc-83e1-45ca-b5cf-701b7ab0a608','plain:running'),
('3fb381d9-412f-4fcb-9ebd-f11114df43a1','reset:é'),
('7ee1a87f-c2f7-4b61-8942-519112923f66','reset:é');
/*!40000 ALTER TABLE `continuity_sessionowner` ENABLE KEYS */;
/*!40101 SET @saved_cs_client     = @@character_set_client */;
/*!40101 SET character_set_client = utf8mb4 */;
CREATE TABLE `continuity_sessionsnapshot` (
  `identity` varchar(255) CHARACTER SET utf8mb4 COLLATE utf8mb4_nopad_bin NOT NULL,
  `generation` bigint(20) unsigned NOT NULL CHECK (`generation` >= 0),
  `checkpoint_version` bigint(20) unsigned NOT NULL CHECK (`checkpoint_version` >= 0),
  `entry` bigint(20) unsigned NOT NULL CHECK (`entry` >= 0),
  `fencing_token` bigint(20) unsigned NOT NULL CHECK (`fencing_token` >= 0),
  `revision` varchar(71) CHARACTER SET utf8mb4 COLLATE utf8mb4_nopad_bin NOT NULL,
  `size` bigint(20) unsigned NOT NULL CHECK (`size` >= 0),
  `saved_at` bigint(20) NOT NULL,
  `session_id` varchar(255) CHARACTER SET utf8mb4 COLLATE utf8mb4_nopad_bin NOT NULL,
  `oldest_entry` bigint(20) unsigned NOT NULL CHECK (`oldest_entry` >= 0),
  `whole_entry` bigint(20) unsigned NOT NULL CHECK (`whole_entry` >= 0),
  `payload` longblob NOT NULL,
  PRIMARY KEY (`session_id`),
  KEY `continuity_snapshot_owner` (`identity`,`session_id`)
) ENGINE=InnoDB DEFAULT CHARSET=utf8mb4 COLLATE=utf8mb4_general_ci;
/*!40101 SET character_set_client = @saved_cs_client */;
/*!40000 ALTER TABLE `continuity_sessionsnapshot` DISABLE KEYS */;
INSERT INTO `continuity_sessionsnapshot` VALUES
('adk:app:encrypted:s',0,1,1,1099511627778,'sha256:d9af985eeeabc6c4e5468f6dc220e6537713a15c763510108f1363302a0ec426',867,1798732572160,'19600b04-d9d6-4754-b849-188a8255e97b',1,0,0x108D1B5E35845F59DC81DC9ADD526392B8CD5648A5301327AC9D66171DCE8267CF49FF9BC7C25118483312CCCB05708319D9E5FE17DE11DD9D24B5103F6D41E8C926ADE67484E4D548DB58D912179D6C5EC99B5763327342434954F0EE7C5EEEA20B8A8089EA84FDAA4C0FB2B64D36FA4152AC8FECD054DA99B33146769077B177BB3A311B9CD32EA57AA7E221E83A02AE4E463B742EDAB584A345417339D5D7EEA84D24FC9C4C1AD7CF65DD388C64872DC922DC16904CEFC947583DB4697D446D01A69858D3CCDFC744C1AFDD9ADF22E59C63BD51EB212A93D778F9700E38C418DD79E77A2CC81351507DEB81F7B64EFF3BAABCA4A8D7CF6D7E88F6218715515E44DBB6EE1D09D44645D55D0EA99508702721C9D1E4C033E8ACEA135069E87C3D4EF1E195C873FDD0EBA8F3A841B4BFD19544E7BF471C1CDF46DE172B1C747770AF4C85976782F5D2A6A0C151966956827F27C36F9B8063001CCB4CA8AFE11C157EA883494A6E38BA6712519031F52AB7D6AF00A80469243726EA2189A48EB486762BDB540A67758AD5323DD99943EB00BC77381D64633F99867ED8ED09D36C17744502DF2FF003243DD285CC43F6AA3EC0AC820009C32CE71BA075112ED78F1F34978764671B4EEB970FB5),
('reset:é',1,1,1,1099511627779,'sha256:78e0e8754863711daa9899f7c2afa612282572f23da22411b286fc8ab910b598',29,1798732566640,'3fb381d9-412f-4fcb-9ebd-f11114df43a1',1,0,0x108D1B5E35845F59DC81DC9ADD660E2A2759D282FAFC4949A232ABBD59146ADED2D26A8E43E2F266E81C806AABBBE6E6B254094835DC37D604D48F2FFC69C380F8882BB620070762E3E721A0BA055042FEFF9C),
('plain:ended',0,1,1,1099511627778,'sha256:6b51d431df5d7f141cbececcf79edf3dd861c3b4069f0b11661a3eefacbba918',2,1798732567297,'6efc1abf-17f9-4539-9be3-9c2f21ef2197',1,0,0x013132),
('encrypted:ended',0,1,1,1099511627778,'sha256:6b51d431df5d7f141cbececcf79edf3dd861c3b4069f0b11661a3eefacbba918',2,1798732571084,'7b3000c2-1598-4fd9-8be0-5f75bffeb891',1,0,0x108D1B5E35845F59DC81DC9ADD03F2D85DC37BE32F1C8B0C38393E2B497BAF863EBD6642EC1F3C67E6447F7CA79226D0178D676B1EACD7B1),
('reset:é',0,3,3,1099511627779,'sha256:30584dfcfe30748e6946e3b0307b34b7b72715e2449fca8e40c34da8fa21c7bb',650,1798732566545,'7ee1a87f-c2f7-4b61-8942-519112923f66',1,1,0x108D1B5E35845F59DC81DC9ADDBB1FE663F32B634EA1F8074E12177EC90713D281E402066CBF64989098176E1ACFDC6BC6E5DE91C4FCE2DC8DF54F9267A093801C20C9380128113C9B2EAEA1EA07A0993D50B11BD678ACAB7DED549D78317A9A8865B1476318A505E89202043C1287AD1E49EAADE59BAAB6DCCE7C8C482423BF04CAA21B2690545E25266F5E71C4AFEC7518A875591621CE432493498102245F6F95B58FE972746169018A5CDD8CD0F3E1),
('adk:app:plain:s',0,1,1,1099511627778,'sha256:2386d8796fa65e32ed86d15cccc6451696c6b9c58cd50099473ac299a101d0db',865,1798732570966,'82056f7c-44b7-412e-a487-742bf37bc473',1,0,0x0256075D4E28B52FFD6061023D0C0046DB4E205067AC03893BAA10F6E5E3F619A5A4C46032330788EE833E28F8C1496466420F4400430045004FCD408A7524010376100CD61256B8B3235BE15EF81C94AEDB3CBD3E7DCA6D9EBB43A9405C0F4F7F9EBD3B3B3B95E7D9A7C2418C78FAA4B256AE6A00EEDD7B1D88C627028A2795BD8F22A67CFA914063B5D6DEAEA1E2B2A696654B2D6F252A2E12D7B18EE8EEDC50E8C9105D3277EF026E689F27DC7B724FFA9E28B8D79E8CE0A728E1CEBD5D03532A0CE97C8A1CA8A1B4AB808C933E85E9C32A90BBF28180A17E1B6543BBDD305412EE7552D96F9F20CAF4619F8EC485C8B2301B08AB05EEA2088F9782859128D8607C2BBE516420A441C1BDB524410024C3025B2B3B4F86827B7D324494791C17761CC55230D814176D555B6CA9640D16B538898B34D630A40E0043296246D2088FB35DD991FD14FDEE4CD3181A00888B0606E22A6E622897B8C007506403E859ADA6AB561E522B1A66DBC3C61A2A7A2B655A03387FEE60AAA1DD701EFD519636D2F320257C36B61ED9104CBB0E4E170F531EBD8A13),
('encrypted:böb😀',3,17,7,1099511627778,'sha256:e2254e2a93d9d624a2d97bf5b249410ecded587d69cacd807c9d2dc07da29f10',2098042,1798732565908,'encrypted:böb😀:会話',1,3,0x108D1B5E35845F59DC81DC9ADDEF0B932402FDE958D44BC10F680B6D388A9A57F68628A460E5FBA4FF28A682C2F2B27DFF3207DF71BD134735EA7BC74F21E7719E3CBFC159AD9BD6FF7476D4BC41275209ACA3455AF9D5F8A3F90077B3),
('plain:böb😀',3,17,7,1099511627778,'sha256:e2254e2a93d9d624a2d97bf5b249410ecded587d69cacd807c9d2dc07da29f10',2098042,1798732565185,'plain:böb😀:会話',1,3,0x069DBF195828B52FFD2038D5000078000007000300110020037A0020037A0510004418C678F08505);
/*!40000 ALTER TABLE `continuity_sessionsnapshot` ENABLE KEYS */;
/*!40101 SET @saved_cs_client     = @@character_set_client */;
/*!40101 SET character_set_client = utf8mb4 */;
CREATE TABLE `continuity_sighting` (
  `id` varchar(32) CHARACTER SET utf8mb4 COLLATE utf8mb4_nopad_bin NOT NULL,
  `term` varchar(64) CHARACTER SET utf8mb4 COLLATE utf8mb4_nopad_bin NOT NULL,
  `ends_at` bigint(20) NOT NULL,
  PRIMARY KEY (`id`)
) ENGINE=InnoDB DEFAULT CHARSET=utf8mb4 COLLATE=utf8mb4_general_ci;
/*!40101 SET character_set_client = @saved_cs_client */;
/*!40000 ALTER TABLE `continuity_sighting` DISABLE KEYS */;
/*!40000 ALTER TABLE `continuity_sighting` ENABLE KEYS */;
/*!40101 SET @saved_cs_client     = @@character_set_client */;
/*!40101 SET character_set_client = utf8mb4 */;
CREATE TABLE `continuity_snapshotpart` (
  `id` bigint(20) NOT NULL AUTO_INCREMENT,
  `identity` varchar(255) CHARACTER SET utf8mb4 COLLATE utf8mb4_nopad_bin NOT NULL,
  `generation` bigint(20) unsigned NOT NULL CHECK (`generation` >= 0),
  `checkpoint_version` bigint(20) unsigned NOT NULL CHECK (`checkpoint_version` >= 0),
  `entry` bigint(20) unsigned NOT NULL CHECK (`entry` >= 0),
  `session_id` varchar(255) CHARACTER SET utf8mb4 COLLATE utf8mb4_nopad_bin NOT NULL,
  `number` int(10) unsigned NOT NULL CHECK (`number` >= 0),
  `payload` longblob NOT NULL,
  PRIMARY KEY (`id`),
  UNIQUE KEY `continuity_part_number` (`session_id`,`entry`,`number`)
) ENGINE=InnoDB AUTO_INCREMENT=7 DEFAULT CHARSET=utf8mb4 COLLATE=utf8mb4_general_ci;
/*!40101 SET character_set_client = @saved_cs_client */;
/*!40000 ALTER TABLE `continuity_snapshotpart` DISABLE KEYS */;
INSERT INTO `continuity_snapshotpart` VALUES
(2,'plain:böb😀',3,17,7,'plain:böb😀:会話',1073741824,0x025F5EDBF828B52FFD8048000020005400001000000100FBFF39C002020010000200100002001000020010000200100002001000020010000200100002001000020010000200100002001000020010000200100002000C008D0300A403007475726E20303A20746865206167656E742072656D656D626572732E0A7475726E2031323334353637383931313131313131313132303A207414002F7B8BCBDED7B23763D95B56F63E95BD59CADE82B2F79DEC1D264B3CC030C008600E300C300298030C038C1850CC93F63BB802),
(3,'plain:böb😀',3,17,7,'plain:böb😀:会話',1073741825,0x02E0E335AF28B52FFD607A02CD0300C4036865206167656E742072656D656D626572732E0A7475726E2032313A20743233343536373839333031323334353637383934303132333435363738391D00A016701FB819B805DC076E066E01F7819B81BB0146C07DE066E016701FB819B805DC076E06EE061801F7819B815BC07DE066E016705F83AD9C),
(5,'encrypted:böb😀',3,17,7,'encrypted:böb😀:会話',1073741824,0x108D1B5E35845F59DC81DC9ADD54634E759E98B10AEA003F9F51D5986F7A4B145CF2D7A1A020D51E2F06BFFFF183556BD550E946ED6C19657B181A8133FFE742B774F466868F4A8F63EE638B252FD5368315A9D44CC6047D08E63155C8B08E7C7CA4ED6702448A6E95710C70CCF6C4D731D02CC8B967CFEA9AEFC60C0B1A75175731B6FFD880600CF2928ACED2011EF8A072742554CC03C5B59426D5DFA115127617FE1C8E674AB834E1C4D74BBC7D636F378A681EC2F165826042C4B4BDDC890017E149AD833A2A20AB7604F3AB657F791D7A0B5A268192A8C985022F9ECA522CB0C28600E7DC6793C943265171EF5CC7E037E620D526A623C59A514BD0DE9AE4),
(6,'encrypted:böb😀',3,17,7,'encrypted:böb😀:会話',1073741825,0x108D1B5E35845F59DC81DC9ADD5975F89783372F4CDCF066E7EB18EE44F2E5C505ECD201A526F09704D9500ACAFECD8BDA09C2A54D12F77676183FED675266E7AC7850A45A5E6B8E7E26F7CBD73BE1EC9C2BFFB16200DF0B4D5DFE40528C03B1DC4B9A23B5F56E94FBB714F4F4155427602B05FF7C9C7399D9A630370C0B58CFD20B6A7C478D0D6F74192BD081E6131E130A8497526C9463BFB0ED195CD7949DA61818E41DA7C5A9A3097E0823DABD9A3100CFE24AF6C3EA881B916EC9);
/*!40000 ALTER TABLE `continuity_snapshotpart` ENABLE KEYS */;
/*!40101 SET @saved_cs_client     = @@character_set_client */;
/*!40101 SET character_set_client = utf8mb4 */;
CREATE TABLE `continuity_waiter` (
  `id` bigint(20) NOT NULL AUTO_INCREMENT,
  `identity` varchar(255) CHARACTER SET utf8mb4 COLLATE utf8mb4_nopad_bin NOT NULL,
  `holder` varchar(255) CHARACTER SET utf8mb4 COLLATE utf8mb4_nopad_bin NOT NULL,
  `ticket` bigint(20) unsigned NOT NULL CHECK (`ticket` >= 0),
  `beats` bigint(20) unsigned NOT NULL DEFAULT 0 CHECK (`beats` >= 0),
  `answered_at_fence` bigint(20) unsigned DEFAULT NULL CHECK (`answered_at_fence` >= 0),
  PRIMARY KEY (`id`),
  UNIQUE KEY `continuity_one_ticket` (`identity`,`ticket`),
  UNIQUE KEY `continuity_one_place` (`identity`,`holder`)
) ENGINE=InnoDB DEFAULT CHARSET=utf8mb4 COLLATE=utf8mb4_general_ci;
/*!40101 SET character_set_client = @saved_cs_client */;
/*!40000 ALTER TABLE `continuity_waiter` DISABLE KEYS */;
/*!40000 ALTER TABLE `continuity_waiter` ENABLE KEYS */;
/*!40101 SET @saved_cs_client     = @@character_set_client */;
/*!40101 SET character_set_client = utf8mb4 */;
CREATE TABLE `continuity_watcher` (
  `id` bigint(20) NOT NULL AUTO_INCREMENT,
  `identity` varchar(255) CHARACTER SET utf8mb4 COLLATE utf8mb4_nopad_bin NOT NULL,
  `process` varchar(255) CHARACTER SET utf8mb4 COLLATE utf8mb4_nopad_bin NOT NULL,
  `expires_at` bigint(20) NOT NULL,
  PRIMARY KEY (`id`),
  UNIQUE KEY `continuity_one_watcher` (`identity`,`process`)
) ENGINE=InnoDB DEFAULT CHARSET=utf8mb4 COLLATE=utf8mb4_general_ci;
/*!40101 SET character_set_client = @saved_cs_client */;
/*!40000 ALTER TABLE `continuity_watcher` DISABLE KEYS */;
/*!40000 ALTER TABLE `continuity_watcher` ENABLE KEYS */;
/*!40101 SET @saved_cs_client     = @@character_set_client */;
/*!40101 SET character_set_client = utf8mb4 */;
CREATE TABLE `django_admin_log` (
  `id` int(11) NOT NULL AUTO_INCREMENT,
  `action_time` datetime(6) NOT NULL,
  `object_id` longtext DEFAULT NULL,
  `object_repr` varchar(200) NOT NULL,
  `action_flag` smallint(5) unsigned NOT NULL CHECK (`action_flag` >= 0),
  `change_message` longtext NOT NULL,
  `content_type_id` int(11) DEFAULT NULL,
  `user_id` int(11) NOT NULL,
  PRIMARY KEY (`id`),
  KEY `django_admin_log_content_type_id_c4bce8eb_fk_django_co` (`content_type_id`),
  KEY `django_admin_log_user_id_c564eba6_fk_auth_user_id` (`user_id`),
  CONSTRAINT `django_admin_log_content_type_id_c4bce8eb_fk_django_co` FOREIGN KEY (`content_type_id`) REFERENCES `django_content_type` (`id`),
  CONSTRAINT `django_admin_log_user_id_c564eba6_fk_auth_user_id` FOREIGN KEY (`user_id`) REFERENCES `auth_user` (`id`)
) ENGINE=InnoDB DEFAULT CHARSET=utf8mb4 COLLATE=utf8mb4_general_ci;
/*!40101 SET character_set_client = @saved_cs_client */;
/*!40000 ALTER TABLE `django_admin_log` DISABLE KEYS */;
/*!40000 ALTER TABLE `django_admin_log` ENABLE KEYS */;
/*!40101 SET @saved_cs_client     = @@character_set_client */;
/*!40101 SET character_set_client = utf8mb4 */;
CREATE TABLE `django_content_type` (
  `id` int(11) NOT NULL AUTO_INCREMENT,
  `app_label` varchar(100) NOT NULL,
  `model` varchar(100) NOT NULL,
  PRIMARY KEY (`id`),
  UNIQUE KEY `django_content_type_app_label_model_76bd3d3b_uniq` (`app_label`,`model`)
) ENGINE=InnoDB AUTO_INCREMENT=30 DEFAULT CHARSET=utf8mb4 COLLATE=utf8mb4_general_ci;
/*!40101 SET character_set_client = @saved_cs_client */;
/*!40000 ALTER TABLE `django_content_type` DISABLE KEYS */;
INSERT INTO `django_content_type` VALUES
(1,'admin','logentry'),
(3,'auth','group'),
(2,'auth','permission'),
(4,'auth','user'),
(7,'authtoken','token'),
(8,'authtoken','tokenproxy'),
(5,'contenttypes','contenttype'),
(18,'continuity','accessgrant'),
(22,'continuity','alarm'),
(13,'continuity','auditevent'),
(9,'continuity','continuityrecord'),
(10,'continuity','fence'),
(11,'continuity','floor'),
(23,'continuity','inboxmessage'),
(14,'continuity','lease'),
(21,'continuity','mailbox'),
(24,'continuity','messagepart'),
(25,'continuity','overview'),
(15,'continuity','pastsnapshot'),
(12,'continuity','sessionowner'),
(16,'continuity','sessionsnapshot'),
(26,'continuity','sighting'),
(17,'continuity','snapshotpart'),
(19,'continuity','waiter'),
(20,'continuity','watcher'),
(27,'continuity_langgraph','checkpoint'),
(28,'continuity_langgraph','part'),
(29,'continuity_langgraph','write'),
(6,'sessions','session');
/*!40000 ALTER TABLE `django_content_type` ENABLE KEYS */;
/*!40101 SET @saved_cs_client     = @@character_set_client */;
/*!40101 SET character_set_client = utf8mb4 */;
CREATE TABLE `django_migrations` (
  `id` int(11) NOT NULL AUTO_INCREMENT,
  `app` varchar(255) NOT NULL,
  `name` varchar(255) NOT NULL,
  `applied` datetime(6) NOT NULL,
  PRIMARY KEY (`id`)
) ENGINE=InnoDB AUTO_INCREMENT=32 DEFAULT CHARSET=utf8mb4 COLLATE=utf8mb4_general_ci;
/*!40101 SET character_set_client = @saved_cs_client */;
/*!40000 ALTER TABLE `django_migrations` DISABLE KEYS */;
INSERT INTO `django_migrations` VALUES
(1,'contenttypes','0001_initial','2026-12-31 15:56:01.853575'),
(2,'auth','0001_initial','2026-12-31 15:56:02.517827'),
(3,'admin','0001_initial','2026-12-31 15:56:02.580351'),
(4,'admin','0002_logentry_remove_auto_add','2026-12-31 15:56:02.591509'),
(5,'admin','0003_logentry_add_action_flag_choices','2026-12-31 15:56:02.600872'),
(6,'contenttypes','0002_remove_content_type_name','2026-12-31 15:56:02.653294'),
(7,'auth','0002_alter_permission_name_max_length','2026-12-31 15:56:02.719777'),
(8,'auth','0003_alter_user_email_max_length','2026-12-31 15:56:02.772764'),
(9,'auth','0004_alter_user_username_opts','2026-12-31 15:56:02.823095'),
(10,'auth','0005_alter_user_last_login_null','2026-12-31 15:56:02.937581'),
(11,'auth','0006_require_contenttypes_0002','2026-12-31 15:56:02.943305'),
(12,'auth','0007_alter_validators_add_error_messages','2026-12-31 15:56:02.978207'),
(13,'auth','0008_alter_user_username_max_length','2026-12-31 15:56:03.027366'),
(14,'auth','0009_alter_user_last_name_max_length','2026-12-31 15:56:03.068227'),
(15,'auth','0010_alter_group_name_max_length','2026-12-31 15:56:03.137270'),
(16,'auth','0011_update_proxy_permissions','2026-12-31 15:56:03.177708'),
(17,'auth','0012_alter_user_first_name_max_length','2026-12-31 15:56:03.260360'),
(18,'authtoken','0001_initial','2026-12-31 15:56:03.398992'),
(19,'authtoken','0002_auto_20160226_1747','2026-12-31 15:56:03.510965'),
(20,'authtoken','0003_tokenproxy','2026-12-31 15:56:03.530733'),
(21,'authtoken','0004_alter_tokenproxy_options','2026-12-31 15:56:03.548442'),
(22,'continuity','0001_initial','2026-12-31 15:56:03.999280'),
(23,'continuity','0002_payload_storage','2026-12-31 15:56:04.056781'),
(24,'continuity','0003_waiting','2026-12-31 15:56:04.270062'),
(25,'continuity','0004_inbox','2026-12-31 15:56:04.360376'),
(26,'continuity','0005_activity','2026-12-31 15:56:04.405503'),
(27,'continuity','0006_idle_from_now','2026-12-31 15:56:04.428234'),
(28,'continuity','0007_recent_events','2026-12-31 15:56:04.439851'),
(29,'continuity','0008_galera','2026-12-31 15:56:04.515337'),
(30,'continuity_langgraph','0001_initial','2026-12-31 15:56:04.780334'),
(31,'sessions','0001_initial','2026-12-31 15:56:04.880199');
/*!40000 ALTER TABLE `django_migrations` ENABLE KEYS */;
/*!40101 SET @saved_cs_client     = @@character_set_client */;
/*!40101 SET character_set_client = utf8mb4 */;
CREATE TABLE `django_session` (
  `session_key` varchar(40) NOT NULL,
  `session_data` longtext NOT NULL,
  `expire_date` datetime(6) NOT NULL,
  PRIMARY KEY (`session_key`),
  KEY `django_session_expire_date_a5c62663` (`expire_date`)
) ENGINE=InnoDB DEFAULT CHARSET=utf8mb4 COLLATE=utf8mb4_general_ci;
/*!40101 SET character_set_client = @saved_cs_client */;
/*!40000 ALTER TABLE `django_session` DISABLE KEYS */;
/*!40000 ALTER TABLE `django_session` ENABLE KEYS */;
/*!40103 SET TIME_ZONE=@OLD_TIME_ZONE */;
/*!40101 SET SQL_MODE=@OLD_SQL_MODE */;
/*!40014 SET FOREIGN_KEY_CHECKS=@OLD_FOREIGN_KEY_CHECKS */;
/*!40014 SET UNIQUE_CHECKS=@OLD_UNIQUE_CHECKS */;
/*!40101 SET CHARACTER_SET_CLIENT=@OLD_CHARACTER_SET_CLIENT */;
/*!40101 SET CHARACTER_SET_RESULTS=@OLD_CHARACTER_SET_RESULTS */;
/*!40101 SET COLLATION_CONNECTION=@OLD_COLLATION_CONNECTION */;
/*!40111 SET SQL_NOTES=@OLD_SQL_NOTES */;
